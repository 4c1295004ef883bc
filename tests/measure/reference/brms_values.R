# Writes brms_values.json: what brms's coef, ranef, hypothesis and conditional_effects give at
# fixed draws. Nothing is sampled. test_brms_tables.py makes the same data and draws.
suppressMessages(library(brms))
invisible(loadNamespace("rstan"))

row <- setdiff(0:47, c(3, 10, 11, 29))
person <- row %/% 4
item <- row %% 4
data <- data.frame(
  person = sprintf("p%02d", person), item = paste0("i", item), age = 8 + (person * 5) %% 7,
  sex = ifelse(person %% 3 == 0, "m", "f"), length = item^2 / 4, y = (row * 7 %% 11) %% 2,
  grade = 1 + (row * 5 + person) %% 3
)
cases <- list(
  binary = list("y ~ age * sex + length + (1 + sex | item) + (1 | person)", "bernoulli",
                c("age", "sex", "age:sex", "length:age")),
  nonlinear = list(c("y ~ exp(loga) * eta", "eta ~ 1 + age + (1 | item) + (1 | person)",
                     "loga ~ 1 + (1 | item)"), "bernoulli", "age"),
  graded = list("grade ~ age + (1 | item) + (1 | person)", "cumulative", "age"),
  adjacent = list("grade ~ sex + (1 | item) + (1 | person)", "acat", "sex")
)

made_up <- function(name) {
  codes <- utf8ToInt(name)
  wave <- sin(1.7 * (1:20) + sum(codes * seq_along(codes)))
  step <- if (grepl("^b_Intercept\\[", name)) as.numeric(gsub("\\D", "", name)) else 0
  if (startsWith(name, "sd_")) 1 + 0.3 * wave else step + (if (grepl("age", name)) 0.1 else 0.4) * wave
}

with_draws <- function(fit, names) {
  samples <- setNames(lapply(names, made_up), names)
  dims <- setNames(rep(list(numeric(0)), length(names)), names)
  sim <- list(
    samples = list(samples), chains = 1, iter = 20, thin = 1, warmup = 0, n_save = 20,
    warmup2 = 0, permutation = list(1:20), pars_oi = names, dims_oi = dims, fnames_oi = names,
    n_flatnames = length(names)
  )
  fit$fit <- new("stanfit", model_pars = names, par_dims = dims, mode = 0L, sim = sim,
                 stan_args = list(list(method = "sampling", algorithm = "NUTS")))
  fit
}

parameter_names <- function(fit) {
  priors <- default_prior(fit$formula, data = fit$data)
  b <- priors[priors$class == "b" & priors$coef != "", ]
  steps <- priors$coef[priors$class == "Intercept" & priors$coef != ""]
  intercepts <- if (length(steps)) sprintf("b_Intercept[%s]", steps) else if (all(b$nlpar == "")) "b_Intercept"
  r <- as.data.frame(fit$ranef)
  prefix <- function(nlpar) ifelse(nlpar == "", "", paste0(nlpar, "_"))
  effects <- lapply(seq_len(nrow(r)), function(k) sprintf(
    "r_%s%s[%s,%s]", r$group[k], ifelse(r$nlpar[k] == "", "", paste0("__", r$nlpar[k])),
    sort(unique(data[[r$group[k]]])), r$coef[k]
  ))
  c(intercepts, paste0("b_", prefix(b$nlpar), b$coef),
    paste0("sd_", r$group, "__", prefix(r$nlpar), r$coef), unlist(effects))
}

long <- function(summaries) {
  x <- summaries$item
  keys <- expand.grid(level = dimnames(x)[[1]], coefficient = dimnames(x)[[3]])
  cbind(keys, estimate = c(x[, 1, ]), estimate_sd = c(x[, 2, ]), estimate_lower = c(x[, 3, ]))
}

results <- lapply(cases, function(case) {
  formulas <- lapply(case[[1]], as.formula)
  formula <- do.call(bf, c(formulas, nl = length(formulas) > 1))
  fit <- brm(formula, data, case[[2]], empty = TRUE)
  fit <- with_draws(fit, parameter_names(fit))
  ordinal <- case[[2]] != "bernoulli"
  effects <- lapply(setNames(nm = case[[3]]), function(effect) {
    table <- conditional_effects(fit, effect, resolution = 3, robust = FALSE, categorical = ordinal)[[1]]
    table[c(strsplit(effect, ":")[[1]], if (ordinal) "cats__", "estimate__", "se__", "upper__")]
  })
  stated <- if (case[[2]] == "bernoulli" && length(formulas) == 1) {
    hypothesis(fit, c("exp(age) - 1 > length / 2", "age:sexm = sexm"))$hypothesis[2:7]
  }
  by_level <- lapply(c(hypothesis_coef = "coef", hypothesis_ranef = "ranef"), function(scope) {
    texts <- c("exp(Intercept) - 1 > sexm", "sexm = 0.2")
    if (!is.null(stated)) hypothesis(fit, texts, scope = scope, group = "item")$hypothesis
  })
  c(by_level, list(formula = I(case[[1]]), family = case[[2]], coef = long(coef(fit)), ranef = long(ranef(fit)),
       effects = effects, hypothesis = stated))
})
jsonlite::write_json(list(brms = format(packageVersion("brms")), data = data, cases = results),
                     "brms_values.json", dataframe = "columns", digits = 8, auto_unbox = TRUE, na = "null")
