// Written by irtformula: family bernoulli, link logit.
// Sizes, design matrices, prior constants and tuning all travel as data.
data {
  int<lower=0> prior_only;
  int<lower=0> N_raw;
  int<lower=0> N_ridge;
  int<lower=0> entries_local_scale;  // nonzero entries of local_scale
  int<lower=0> N_item;
  int<lower=0> K_r_item;
  int<lower=0> first_r_item;
  int<lower=0> K_Intercept;
  int<lower=0> first_Intercept;
  int<lower=0> K_b;
  int<lower=0> free_b;
  int<lower=0> first_b;
  int<lower=0> K_sd_item;
  int<lower=0> K_sd_person;
  int<lower=0> K_r_person;
  int<lower=0> N_pattern;
  int<lower=0> N_node;
  int<lower=0> N_general;
  int<lower=0> N_profile;
  int<lower=0> N_part;
  int<lower=0> K_general_person;
  int<lower=0> K_specific_person;
  int<lower=0> N_cell;
  int<lower=0> N_booklet;
  matrix[N_raw, N_ridge] along_ridges;
  matrix[N_ridge, N_raw] across_ridges;
  vector[entries_local_scale] local_scale;  // ; nonzero entries by row
  array[entries_local_scale] int<lower=1, upper=N_raw> columns_local_scale;  // their columns
  array[N_raw + 1] int<lower=1> starts_local_scale;  // first entry of each row
  vector[N_raw] origin;
  matrix[N_item, K_r_item] information_item;
  matrix[N_item, K_r_item] pull_item;
  array[K_r_item] int is_swept_item;
  vector[K_Intercept] df_Intercept;
  vector[K_Intercept] location_Intercept;
  vector[K_Intercept] scale_Intercept;
  matrix[K_Intercept, K_r_item] shift_Intercept_item;
  vector[K_b] location_b;
  vector[K_b] scale_b;
  matrix[K_b, K_r_item] shift_b_item;
  matrix[K_b, free_b] basis_b;
  vector[K_b] start_b;
  vector[K_sd_item] df_sd_item;
  vector[K_sd_item] location_sd_item;
  vector[K_sd_item] scale_sd_item;
  vector[K_sd_item] knee_sd_item;
  vector[K_sd_person] df_sd_person;
  vector[K_sd_person] location_sd_person;
  vector[K_sd_person] scale_sd_person;
  vector[K_sd_person] knee_sd_person;
  vector[K_b] means_b;  // means of the predictors of b
  real shape_cor_person;
  vector[N_general] general_grid;
  vector[N_node] general_grid_by_node;
  vector[N_node] specific_nodes;
  vector[N_general] general_weights;
  vector[N_profile] persons;
  vector[N_pattern] parts;
  array[N_part, N_profile] int<lower=1> pattern_of_part;
  vector[K_general_person] is_general_person;
  vector[K_specific_person] is_specific_person;
  vector[N_cell] total_by_cell;
  matrix[N_item, K_b] X_by_item;
  array[N_cell] int<lower=1> item_of_cell;
  matrix[N_cell, K_b] X_by_person;
  matrix[N_cell, K_general_person] Z1_person;
  matrix[N_pattern, N_cell] scored;
  matrix[N_pattern, N_cell] scored_2;
  matrix[N_booklet, N_cell] answered_by_booklet;
  array[N_pattern] int<lower=1> booklet_of_pattern;
}
parameters {
  // Every unbounded parameter and group effect, in coordinates that are about standard normal.
  vector[N_raw] raw;
  vector[K_sd_item] raw_sd_item;
  vector[K_sd_person] raw_sd_person;
  cholesky_factor_corr[K_r_person] L_person;
}
transformed parameters {
  // The model's parameters, as brms defines them.
  vector[K_sd_item] sd_item;
  vector[K_sd_person] sd_person;
  vector[K_Intercept] Intercept;
  vector[K_b] b;
  matrix[N_item, K_r_item] r_item;
  real log_adjustment = 0;  // the group effects' density, and all Jacobians
  {
    // A linear map undoes the tuning: a stretch along the posterior's ridges, then local scales.
    vector[N_raw] tuned = origin + csr_matrix_times_vector(N_raw, N_raw, local_scale,
        columns_local_scale, starts_local_scale, raw + along_ridges * (across_ridges * raw));
    // sd_item is exp(raw_sd_item) below its knee, and linear in it above.
    log_adjustment += sum(log(knee_sd_item) - log1p_exp(log(knee_sd_item) - raw_sd_item));
    sd_item = knee_sd_item .* log1p_exp(raw_sd_item - log(knee_sd_item));
    // sd_person is exp(raw_sd_person) below its knee, and linear in it above.
    log_adjustment += sum(log(knee_sd_person) - log1p_exp(log(knee_sd_person) - raw_sd_person));
    sd_person = knee_sd_person .* log1p_exp(raw_sd_person - log(knee_sd_person));
    // Effects of item, a coefficient at a time.
    for (k in 1:K_r_item) {
      real scale = sd_item[k];
      vector[N_item] z = segment(tuned, first_r_item + (k - 1) * N_item, N_item);
      vector[N_item] scales = rep_vector(scale, N_item);
      vector[N_item] evidence = square(scales) .* information_item[:, k];
      vector[N_item] tug = scales .* pull_item[:, k];
      // Shrinkage near 1 leaves an effect non-centred; near 0 it is centred.
      vector[N_item] shrinkage = inv_sqrt(evidence + 1);
      vector[N_item] standard = shrinkage .* (z + shrinkage .* tug);
      log_adjustment += sum(log(shrinkage));
      if (is_swept_item[k]) {
        // The data say nothing of the effects' mean, so it keeps the scale of its prior.
        standard += rep_vector((sum(z) - sum(standard)) / N_item, N_item);
        log_adjustment += log(sum(inv(shrinkage)));
      }
      log_adjustment -= 0.5 * dot_self(standard);
      r_item[:, k] = scales .* standard;
    }
    vector[K_r_item] mean_item = (rep_row_vector(1.0 / N_item, N_item) * r_item)';
    Intercept = segment(tuned, first_Intercept, K_Intercept) - shift_Intercept_item * mean_item;
    b = start_b + basis_b * segment(tuned, first_b, free_b) - shift_b_item * mean_item;
  }
  // where all predictors are 0
  vector[K_Intercept] b_Intercept = Intercept - dot_product(means_b, b);
}
model {
  // Priors.
  target += student_t_lupdf(Intercept | df_Intercept, location_Intercept, scale_Intercept);
  target += normal_lupdf(b | location_b, scale_b);
  target += student_t_lupdf(sd_item | df_sd_item, location_sd_item, scale_sd_item);
  target += student_t_lupdf(sd_person | df_sd_person, location_sd_person, scale_sd_person);
  target += lkj_corr_cholesky_lupdf(L_person | shape_cor_person);
  target += log_adjustment;
  if (!prior_only) {
    // The likelihood, with a general trait and its specific ones integrated over even grids. A part
    // is one person's responses on one specific trait, and parts that say the same share a pattern.
    vector[K_general_person] general_person = sd_person .* (L_person * is_general_person);
    vector[K_specific_person] specific_person = sd_person .* (L_person * is_specific_person);
    // The general trait has a standard deviation of 1 around each mean. Its grid follows all
    // persons.
    vector[N_profile] general_mean = rep_vector(0, N_profile);
    real centre = dot_product(persons, general_mean) / sum(persons);
    vector[N_profile] deviation = general_mean - rep_vector(centre, N_profile);
    real spread = sqrt(dot_product(persons, square(deviation)) / sum(persons) + 1);
    vector[N_node] general_nodes = rep_vector(spread, N_node) .* general_grid_by_node
        + rep_vector(centre, N_node);
    vector[N_item] mu_by_item = b_Intercept[1] + X_by_item * b + r_item[:, 1];
    vector[N_cell] mu_by_cell = mu_by_item[item_of_cell] + X_by_person * b;
    target += dot_product(total_by_cell, mu_by_cell);
    matrix[N_cell, 3] factors_by_cell;
    factors_by_cell[:, 1] = mu_by_cell;
    factors_by_cell[:, 2] = Z1_person * general_person;
    factors_by_cell[:, 3] = Z1_person * specific_person;
    matrix[N_node, 3] factors_by_node;
    factors_by_node[:, 1] = rep_vector(1, N_node);
    factors_by_node[:, 2] = general_nodes;
    factors_by_node[:, 3] = specific_nodes;
    matrix[N_cell, N_node] mu_by_cell_node = factors_by_cell * factors_by_node';
    matrix[N_cell, N_node] abs_mu_by_cell_node = abs(mu_by_cell_node);
    matrix[N_cell, N_node] chance_by_cell_node = inv_logit(abs_mu_by_cell_node);
    matrix[N_cell, N_node] log_chance_by_cell_node = -(0.5 * (mu_by_cell_node + abs_mu_by_cell_node)
        - log(chance_by_cell_node));
    matrix[N_booklet, N_node] sum_by_booklet = answered_by_booklet * log_chance_by_cell_node;
    matrix[N_pattern, 3] terms_by_pattern;
    terms_by_pattern[:, 1] = rep_vector(1, N_pattern);
    terms_by_pattern[:, 2] = scored * (Z1_person * general_person);
    terms_by_pattern[:, 3] = scored_2 * (Z1_person * specific_person);
    matrix[N_node, 3] terms_by_node;
    terms_by_node[:, 1] = -0.5 * square(specific_nodes);
    terms_by_node[:, 2] = general_nodes;
    terms_by_node[:, 3] = specific_nodes;
    // Each pattern's integral over its specific trait, for each node of the general one. It is
    // relative to the integrand's middle, so that exp() stays in range.
    int middle = N_node %/% 2 + 1;
    vector[N_general] ones = rep_vector(1, N_general);
    target += dot_product(parts, terms_by_pattern * terms_by_node[middle]'
        + sum_by_booklet[booklet_of_pattern, middle]);
    matrix[N_pattern, N_general] inner = rep_matrix(1e-300, N_pattern, N_general);
    for (node in 1:(N_node %/% N_general)) {
      int low = (node - 1) * N_general + 1;
      int high = node * N_general;
      inner += exp(terms_by_pattern * (terms_by_node[low:high] - ones * terms_by_node[middle])'
          + (sum_by_booklet[:, low:high] - sum_by_booklet[:, middle] * ones')[booklet_of_pattern]);
    }
    matrix[N_pattern, N_general] log_inner = log(inner);
    // Then each distinct person's integral over the general trait, whose density is multiplied out.
    matrix[N_profile, 3] profile_terms;
    profile_terms[:, 1] = -0.5 * square(deviation);
    profile_terms[:, 2] = deviation;
    profile_terms[:, 3] = rep_vector(1, N_profile);
    vector[N_general] from_centre = rep_vector(spread, N_general) .* general_grid;
    matrix[N_general, 3] general_terms;
    general_terms[:, 1] = ones;
    general_terms[:, 2] = from_centre;
    general_terms[:, 3] = -0.5 * square(from_centre);
    matrix[N_profile, N_general] joint = profile_terms * general_terms';
    for (part in 1:N_part) {
      joint += log_inner[pattern_of_part[part]];
    }
    target += dot_product(persons, log(exp(joint) * general_weights)) + sum(persons) * log(spread);
  }
}
generated quantities {
  // Correlations, in the order (1, 2), (1, 3), (2, 3), (1, 4) and so on.
  vector[choose(K_r_person, 2)] cor_person;
  {
    int place = 1;
    for (k in 2:K_r_person) {
      for (j in 1:(k - 1)) {
        cor_person[place] = dot_product(L_person[j], L_person[k]);
        place += 1;
      }
    }
  }
}
