# Two-group estimates and likelihood-ratio tests from mirt, for test_dif_against_mirt.py.
# Usage: Rscript mirt_dif.R DATA_DIRECTORY > mirt_dif.json
suppressPackageStartupMessages(library(mirt))
data_directory <- commandArgs(trailingOnly = TRUE)[1]
read_data <- function(name) read.csv(file.path(data_directory, name))

fit_groups <- function(responses, group, item_type, anchors, start = NULL, se = FALSE) {
  arguments <- list(
    responses, 1, group = group, itemtype = item_type, TOL = 1e-5, quadpts = 61,
    invariance = c(anchors, "free_means", "free_var"), SE = se, verbose = FALSE,
    technical = list(NCYCLES = 3000)
  )
  if (!is.null(start)) {
    arguments$pars <- do.call(multipleGroup, c(arguments, pars = "values"))
    arguments$pars$value <- mod2values(start)$value
  }
  do.call(multipleGroup, arguments)
}

get_impact <- function(fit) {
  focal <- coef(fit, printSE = TRUE)[[2]]$GroupPars
  sd_ratio <- sqrt(focal["par", 2])
  list(
    estimate = c(focal["par", 1], sd_ratio),
    se = c(focal["SE", 1], focal["SE", 2] / (2 * sd_ratio))
  )
}

# Each item is tested on all of its parameters, against the anchors other than itself.
compare_groups <- function(responses, group, item_type, anchors) {
  base <- fit_groups(responses, group, item_type, anchors, se = TRUE)
  tests <- sapply(names(responses), function(item) {
    if (item %in% anchors) {
      other <- fit_groups(responses, group, item_type, setdiff(anchors, item), base)
    } else {
      other <- fit_groups(responses, group, item_type, c(anchors, item))
    }
    abs(c(
      2 * (extract.mirt(other, "logLik") - extract.mirt(base, "logLik")),
      extract.mirt(other, "nest") - extract.mirt(base, "nest")
    ))
  })
  list(
    items = names(responses), anchors = anchors, impact = get_impact(base),
    chi_square = unname(tests[1, ]), df = unname(tests[2, ])
  )
}

# First with all items as anchors, then with those whose p-value was 0.05 or more.
analyse_data <- function(responses, group, item_type) {
  group <- factor(group)
  all_items <- compare_groups(responses, group, item_type, names(responses))
  p <- pchisq(all_items$chi_square, all_items$df, lower.tail = FALSE)
  purified <- compare_groups(responses, group, item_type, names(responses)[p >= 0.05])
  list(all_items = all_items, purified = purified)
}

rse <- read_data("rse_961.csv")
pisa <- read_data("pisa09_read.csv")
aggression <- read_data("verbagg.csv.gz")
aggression$score <- match(aggression$resp, c("no", "perhaps", "yes")) - 1
aggression_wide <- as.data.frame(tapply(aggression$score, aggression[c("id", "item")], identity))
aggression_gender <- aggression$Gender[match(rownames(aggression_wide), aggression$id)]

results <- list(
  mirt_version = as.character(packageVersion("mirt")),
  rse = analyse_data(rse[paste0("q", 1:10)], rse$gender, "graded"),
  pisa = analyse_data(pisa[6:17], pisa$female, "2PL"),
  aggression = analyse_data(aggression_wide, aggression_gender, "gpcm")
)
cat(jsonlite::toJSON(results, digits = 4, auto_unbox = TRUE, pretty = TRUE), "\n")
