# Writes published_layouts.json: item tables as mirt and TAM print them, and their EAP scores of
# four response patterns. The argument is the directory that holds rse_961.csv and spm_ls.csv.
suppressMessages({library(mirt); library(TAM)})
directory <- commandArgs(trailingOnly = TRUE)[1]
ratings <- read.csv(file.path(directory, "rse_961.csv"))[, 2:5]
binary <- read.csv(file.path(directory, "spm_ls.csv"))[, 8:12]

fit_items <- function(data, type) suppressWarnings(mirt(data, 1, type, verbose = FALSE, TOL = 0.01))
get_table <- function(fit, ...) coef(fit, simplify = TRUE, ...)$items
describe_case <- function(fit, data, table = get_table(fit)) {
  patterns <- unique(data)[c(1, 3, 5, 8), ]
  scores <- fscores(fit, response.pattern = patterns, quadpts = 201, theta_lim = c(-8, 8))
  list(table = data.frame(item = colnames(data), table, check.names = FALSE, row.names = NULL),
       responses = data.frame(patterns, row.names = NULL), eap = as.vector(scores[, 1]))
}

cases <- list()
for (type in c("gpcm", "graded", "nominal", "3PL", "sequential", "gpcmIRT")) {
  data <- if (type == "3PL") binary else ratings
  fit <- fit_items(data, type)
  cases[[type]] <- describe_case(fit, data)
  if (!type %in% c("sequential", "gpcmIRT")) {
    cases[[paste0(type, "_irt")]] <- describe_case(fit, data, get_table(fit, IRTpars = TRUE))
  }
  if (type == "3PL") {
    table <- get_table(fit, rawug = TRUE)
    colnames(table)[3:4] <- c("logit(g)", "logit(u)")
    cases$`3PL_logit` <- describe_case(fit, data, table)
  }
}
mixed <- transform(ratings, q1 = 1 * (q1 > 1), q2 = pmax(q2 - 1, 0))
cases$mixed <- describe_case(fit_items(mixed, c("2PL", "gpcm", "gpcm", "gpcm")), mixed)

control <- list(nodes = seq(-6, 6, length.out = 61), conv = 1e-6, convD = 1e-6)
fit <- tam.mml.2pl(ratings, irtmodel = "GPCM", verbose = FALSE, control = control)
cases$tam <- list(table = fit$item_irt, responses = ratings[1:4, ], eap = fit$person$EAP[1:4])
jsonlite::write_json(cases, "published_layouts.json", digits = 6, na = "null", dataframe = "columns")
