# The brms half of make_brms_values.py: Rscript brms_values.R programs|values FOLDER
suppressPackageStartupMessages({
  library(brms)
  library(splines)
})
arguments <- commandArgs(trailingOnly = TRUE)
in_folder <- function(...) file.path(arguments[2], paste0(...))
rows <- read.csv(in_folder("rows.csv"))
rows$late <- as.logical(rows$late)
cases <- jsonlite::read_json(in_folder("cases.json"))
run <- function(code) eval(parse(text = code), globalenv())

write_program <- function(case, number) {
  fit <- brm(
    run(sprintf("bf(%s)", case$formula)), rows, run(case$family), prior = run(case$priors),
    empty = TRUE
  )
  saveRDS(fit, in_folder(number, ".rds"))
  writeLines(stancode(fit), in_folder(number, ".stan"))
  cmdstanr::write_stan_json(unclass(standata(fit)), in_folder(number, ".data.json"))
}

# A stanfit that holds the given draws, as if they had been sampled.
as_stanfit <- function(draws) {
  variable <- sub("\\[.*", "", names(draws))
  sizes <- lapply(split(names(draws), factor(variable, unique(variable))), function(elements) {
    last <- tail(elements, 1)
    as.integer(regmatches(last, gregexpr("(?<=[\\[,])\\d+", last, perl = TRUE))[[1]])
  })
  count <- nrow(draws)
  methods::new(
    methods::getClass("stanfit", where = asNamespace("rstan")),
    mode = 0L, model_pars = names(sizes), par_dims = sizes,
    sim = list(
      samples = list(as.list(draws)), chains = 1, iter = count, thin = 1, warmup = 0,
      n_save = count, warmup2 = 0, permutation = list(seq_len(count)), pars_oi = names(sizes),
      dims_oi = sizes, fnames_oi = names(draws), n_flatnames = ncol(draws)
    )
  )
}

write_values <- function(case, number) {
  fit <- readRDS(in_folder(number, ".rds"))
  draws <- read.csv(in_folder(number, ".draws.csv"), check.names = FALSE)
  hidden <- brms:::exclude_pars(fit, bframe = brms:::brmsframe(brmsterms(fit$formula), fit$data))
  fit$fit <- as_stanfit(draws[!sub("\\[.*", "", names(draws)) %in% hidden])
  fit <- rename_pars(fit)
  named <- as.data.frame(unclass(as_draws_matrix(fit)), check.names = FALSE)
  # Working values of brms's program, which our fits do not hold.
  named <- named[!grepl("^(Cor_|Intercept_\\d+\\[|disc$)", names(named))]
  means <- posterior_epred(fit)
  values <- list(
    draws = as.list(named),
    log_lik = log_lik(fit)[1, ],
    mean = if (length(dim(means)) == 3) means[1, , ] else means[1, ]
  )
  jsonlite::write_json(values, in_folder(number, ".values.json"), digits = NA)
}

step <- if (arguments[1] == "programs") write_program else write_values
for (number in seq_along(cases)) step(cases[[number]], number)
