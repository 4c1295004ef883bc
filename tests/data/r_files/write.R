# Writes the simulated fixtures in this directory: Rscript write.R
responses <- data.frame(
  person = c("007", "012", "José", NA),
  group = factor(c("b", "a", NA, "b"), levels = c("b", "a")),
  rating = ordered(c("low", "high", "low", "mid"), levels = c("low", "mid", "high")),
  age = c(9.5, NA, 10, 11.25),
  serial = 1:4,
  i1 = c(1L, 0L, NA, 1L),
  passed = c(TRUE, NA, FALSE, TRUE),
  day = as.Date("2020-02-01") + 0:3
)
saveRDS(responses, "frame.rds")
saveRDS(tibble::as_tibble(responses), "tibble.rds", compress = "xz")
saveRDS(data.table::as.data.table(responses), "data_table.rds", compress = "bzip2")
saveRDS(responses, "version2.rds", version = 2, compress = FALSE)

scores <- matrix(c(1L, 0L, NA, 0L, 1L, 1L), 3, dimnames = list(c("x", "y", "z"), c("i1", "i2")))
options <- matrix(c("A", "B", "C", "D"), 2)
study <- list(scores = scores, note = "simulated")
square <- function(x) x^2
model <- lm(age ~ serial, responses)
save(responses, options, study, square, model, file = "workspace.RData")
saveRDS(1:3, "vector.rds")
saveRDS(data.frame(a = 1:2, a = 3:4, check.names = FALSE), "repeated_names.rds")

school <- structure(
  c(2, 1, 9), labels = c(urban = 1, rural = 2), na_values = 9,
  class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")
)
saveRDS(structure(list(school = school), class = "data.frame", row.names = 1:3), "labelled.rds")
saveRDS(list(serial = 1:2e9), "long_sequence.rds")
