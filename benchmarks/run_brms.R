# Runs brms for run_brms.py, in a folder that holds job.json and data.csv.
# Task "compile" leaves brms's executable and data. Task "fit" leaves draws and times.
suppressPackageStartupMessages(library(brms))
job <- jsonlite::read_json("job.json")
responses <- read.csv("data.csv", encoding = "UTF-8")
options(cmdstanr_write_stan_file_dir = job$programs)

statements <- unlist(job$formula)
wrapped <- startsWith(statements, "nlf(")
nonlinear <- any(sapply(job$priors, hasName, "nlpar"))
model <- bf(statements[1], flist = lapply(statements[!wrapped][-1], as.formula), nl = nonlinear)
for (statement in statements[wrapped]) {
  model <- model + nlf(as.formula(substr(statement, 5, nchar(statement) - 1)))
}
priors <- empty_prior()
for (stated in job$priors) {
  if (stated$prior == "flat") stated$prior <- ""
  priors <- priors + do.call(set_prior, stated)
}
family <- brmsfamily(job$family, link = job$link)

compile_program <- function() {
  code <- stancode(model, responses, family, prior = priors, backend = "cmdstanr")
  data <- standata(model, responses, family, prior = priors)
  cmdstanr::write_stan_json(unclass(data), "stan_data.json")
  list(executable = cmdstanr::cmdstan_model(cmdstanr::write_stan_file(code))$exe_file())
}

fit_model <- function(seed, warmup, chains = job$chains) {
  brm(
    model, responses, family, prior = priors, backend = "cmdstanr",
    chains = chains, warmup = warmup, iter = 2 * warmup, seed = seed, refresh = 0, silent = 2
  )
}

time_fit <- function(seed) {
  spent <- system.time(fit <- fit_model(seed, job$iterations))
  file <- sprintf("draws-%d.csv", seed)
  write.csv(as.data.frame(as_draws_df(fit)), file, row.names = FALSE, fileEncoding = "UTF-8")
  list(
    draws = file,
    seconds = sum(spent[c("user.self", "sys.self", "user.child", "sys.child")], na.rm = TRUE),
    divergent = mean(nuts_params(fit, pars = "divergent__")$Value)
  )
}

if (job$task == "compile") {
  result <- compile_program()
} else {
  invisible(fit_model(seed = 1, warmup = 2, chains = 1))  # compiles, and loads packages
  result <- list(runs = lapply(job$seeds, time_fit))
}
jsonlite::write_json(result, "result.json", auto_unbox = TRUE, digits = NA)
