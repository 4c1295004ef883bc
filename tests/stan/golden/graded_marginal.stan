// Written by irtformula: family cumulative, link logit.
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
  int<lower=0> entries_gap_sums;  // nonzero entries of gap_sums
  int<lower=0> K_Intercept_disc;
  int<lower=0> first_Intercept_disc;
  int<lower=0> K_b;
  int<lower=0> free_b;
  int<lower=0> first_b;
  int<lower=0> K_b_disc;
  int<lower=0> free_b_disc;
  int<lower=0> first_b_disc;
  int<lower=0> K_sd_item;
  int<lower=0> K_sd_person;
  int<lower=0> N_pattern;
  int<lower=0> N_node;
  int<lower=0> N_band;
  int<lower=0> N_outcome;
  int<lower=0> N_step;
  int<lower=0> N_chosen;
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
  vector[K_Intercept] is_gap;
  vector[entries_gap_sums] gap_sums;  // ; nonzero entries by row
  array[entries_gap_sums] int<lower=1, upper=K_Intercept> columns_gap_sums;  // their columns
  array[K_Intercept + 1] int<lower=1> starts_gap_sums;  // first entry of each row
  vector[K_Intercept_disc] location_Intercept_disc;
  vector[K_Intercept_disc] scale_Intercept_disc;
  matrix[K_Intercept_disc, K_r_item] shift_Intercept_disc_item;
  vector[K_b] location_b;
  vector[K_b] scale_b;
  matrix[K_b, free_b] basis_b;
  vector[K_b] start_b;
  vector[K_b_disc] location_b_disc;
  vector[K_b_disc] scale_b_disc;
  matrix[K_b_disc, K_r_item] shift_b_disc_item;
  matrix[K_b_disc, free_b_disc] basis_b_disc;
  vector[K_b_disc] start_b_disc;
  vector[K_sd_item] df_sd_item;
  vector[K_sd_item] location_sd_item;
  vector[K_sd_item] scale_sd_item;
  vector[K_sd_item] knee_sd_item;
  vector[K_sd_person] fixed_sd_person;
  vector[K_b_disc] means_b_disc;  // means of the predictors of b_disc
  vector[N_pattern] persons;
  vector[N_node] nodes;
  array[N_band, 5] int bands;
  matrix[N_pattern, K_b] X_by_person;
  vector[K_sd_person] persons_by_sd;
  vector[N_outcome] total_by_outcome;
  vector[N_outcome] is_inner_by_outcome;
  matrix[N_item, K_b_disc] X_disc_by_item;
  array[N_outcome] int<lower=1> item_of_outcome;
  array[N_step] vector[N_outcome] stopped_by_outcome;
  array[N_step, N_item] int<lower=1> threshold_of_item;
  array[N_step] vector[N_outcome] reached_by_outcome;
  vector[N_outcome] is_outer_by_outcome;
  vector[N_outcome] has_high_by_outcome;
  vector[N_outcome] far_above_by_outcome;
  vector[N_outcome] has_low_by_outcome;
  vector[N_outcome] far_below_by_outcome;
  vector[N_outcome] base_chosen;
  array[N_chosen] int<lower=1> outcome_of_chosen;
  array[N_chosen] int<lower=1> base_of_chosen;
  matrix[N_band, N_chosen] chosen_by_band;
  matrix[N_pattern, N_chosen] chosen;
}
parameters {
  // Every unbounded parameter and group effect, in coordinates that are about standard normal.
  vector[N_raw] raw;
  vector[K_sd_item] raw_sd_item;
}
transformed parameters {
  // The model's parameters, as brms defines them.
  vector[K_sd_item] sd_item;
  vector[K_sd_person] sd_person;
  vector[K_Intercept] Intercept;
  vector[K_Intercept_disc] Intercept_disc;
  vector[K_b] b;
  vector[K_b_disc] b_disc;
  matrix[N_item, K_r_item] r_item;
  real log_adjustment = 0;  // the group effects' density, and all Jacobians
  {
    // A linear map undoes the tuning: a stretch along the posterior's ridges, then local scales.
    vector[N_raw] tuned = origin + csr_matrix_times_vector(N_raw, N_raw, local_scale,
        columns_local_scale, starts_local_scale, raw + along_ridges * (across_ridges * raw));
    // sd_item is exp(raw_sd_item) below its knee, and linear in it above.
    log_adjustment += sum(log(knee_sd_item) - log1p_exp(log(knee_sd_item) - raw_sd_item));
    sd_item = knee_sd_item .* log1p_exp(raw_sd_item - log(knee_sd_item));
    sd_person = fixed_sd_person;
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
    vector[K_Intercept] unordered = segment(tuned, first_Intercept, K_Intercept);
    vector[K_Intercept] gaps = is_gap .* exp(is_gap .* unordered) + (1 - is_gap) .* unordered;
    log_adjustment += dot_product(is_gap, unordered);
    Intercept = csr_matrix_times_vector(K_Intercept, K_Intercept, gap_sums, columns_gap_sums,
        starts_gap_sums, gaps);
    Intercept_disc = segment(tuned, first_Intercept_disc, K_Intercept_disc)
        - shift_Intercept_disc_item * mean_item;
    b = start_b + basis_b * segment(tuned, first_b, free_b);
    b_disc = start_b_disc + basis_b_disc * segment(tuned, first_b_disc, free_b_disc)
        - shift_b_disc_item * mean_item;
  }
  vector[K_Intercept] b_Intercept = Intercept;  // as reported
  // where all predictors are 0
  vector[K_Intercept_disc] b_disc_Intercept = Intercept_disc - dot_product(means_b_disc, b_disc);
}
model {
  // Priors.
  target += student_t_lupdf(Intercept | df_Intercept, location_Intercept, scale_Intercept);
  target += normal_lupdf(Intercept_disc | location_Intercept_disc, scale_Intercept_disc);
  target += normal_lupdf(b | location_b, scale_b);
  target += normal_lupdf(b_disc | location_b_disc, scale_b_disc);
  target += student_t_lupdf(sd_item | df_sd_item, location_sd_item, scale_sd_item);
  target += log_adjustment;
  if (!prior_only) {
    // The likelihood, with each ability integrated over an even grid. Persons whose responses say
    // the same share a pattern.
    vector[N_pattern] ability_mean = X_by_person * b;
    // The grid follows the mean and spread of all abilities.
    real centre = dot_product(persons, ability_mean) / sum(persons);
    vector[N_pattern] deviation = ability_mean - rep_vector(centre, N_pattern);
    real spread = sqrt((dot_product(persons, square(deviation)) + dot_product(persons_by_sd,
        square(sd_person))) / sum(persons));
    vector[N_node] from_centre = rep_vector(spread, N_node) .* nodes;
    vector[N_node] ability_by_node = from_centre + rep_vector(centre, N_node);
    // The abilities' normal density, multiplied out. These are its terms that no node changes.
    vector[N_pattern] precision = rep_vector(inv_square(sd_person[1]), N_pattern);
    vector[N_pattern] pull = precision .* deviation;
    target += sum(persons) * log(spread) - dot_product(persons_by_sd, log(sd_person)) - 0.5
        * dot_product(persons, pull .* deviation) - centre * dot_product(persons, pull);
    vector[N_item] disc_by_item = b_disc_Intercept[1] + X_disc_by_item * b_disc + r_item[:, 1];
    vector[N_item] disc_by_item_2 = exp(disc_by_item);
    vector[N_outcome] steps_by_outcome = rep_vector(0, N_outcome);
    for (step in 1:N_step) {
      vector[N_item] threshold_by_item = b_Intercept[threshold_of_item[step]];
      steps_by_outcome += stopped_by_outcome[step] .* threshold_by_item[item_of_outcome];
    }
    vector[N_outcome] steps_by_outcome_2 = rep_vector(0, N_outcome);
    for (step in 1:N_step) {
      vector[N_item] threshold_by_item_2 = b_Intercept[threshold_of_item[step]];
      steps_by_outcome_2 += reached_by_outcome[step] .* threshold_by_item_2[item_of_outcome];
    }
    vector[N_outcome] term_by_outcome = -steps_by_outcome_2;
    vector[N_outcome] gap_by_outcome = disc_by_item_2[item_of_outcome] .* (steps_by_outcome
        + term_by_outcome);
    vector[N_outcome] gap_by_outcome_2 = is_inner_by_outcome .* gap_by_outcome
        + is_outer_by_outcome;
    target += dot_product(total_by_outcome, is_inner_by_outcome .* log1m_exp(-gap_by_outcome_2));
    matrix[N_outcome, 2] factors_by_outcome;
    factors_by_outcome[:, 1] = -has_high_by_outcome .* disc_by_item_2[item_of_outcome];
    factors_by_outcome[:, 2] = has_high_by_outcome .* disc_by_item_2[item_of_outcome]
        .* steps_by_outcome + far_above_by_outcome;
    matrix[N_node, 2] factors_by_node;
    factors_by_node[:, 1] = ability_by_node;
    factors_by_node[:, 2] = rep_vector(1, N_node);
    matrix[N_outcome, N_node] under_by_outcome_node = factors_by_outcome * factors_by_node';
    matrix[N_outcome, 2] factors_by_outcome_2;
    factors_by_outcome_2[:, 1] = has_low_by_outcome .* disc_by_item_2[item_of_outcome];
    factors_by_outcome_2[:, 2] = -has_low_by_outcome .* disc_by_item_2[item_of_outcome]
        .* steps_by_outcome_2 + far_below_by_outcome;
    matrix[N_node, 2] factors_by_node_2;
    factors_by_node_2[:, 1] = ability_by_node;
    factors_by_node_2[:, 2] = rep_vector(1, N_node);
    matrix[N_outcome, N_node] over_by_outcome_node = factors_by_outcome_2 * factors_by_node_2';
    matrix[N_outcome, N_node] log_chance_by_outcome_node = log(1e-300
        + inv_logit(under_by_outcome_node) .* inv_logit(over_by_outcome_node));
    // Everybody answered the same cells, so one outcome of each needs no counts.
    matrix[N_chosen, N_node] gain_chosen = log_chance_by_outcome_node[outcome_of_chosen]
        - log_chance_by_outcome_node[base_of_chosen];
    matrix[N_pattern, 2] terms_by_pattern;
    terms_by_pattern[:, 1] = pull;
    terms_by_pattern[:, 2] = rep_vector(1, N_pattern);
    matrix[N_node, 2] terms_by_node;
    terms_by_node[:, 1] = ability_by_node;
    terms_by_node[:, 2] = rep_vector(-0.5 / square(sd_person[1]), N_node) .* square(from_centre)
        + (base_chosen' * log_chance_by_outcome_node)';
    // A band of patterns needs only the window of nodes where their posteriors lie.
    for (band in 1:N_band) {
      int first = bands[band, 1];
      int last = bands[band, 2];
      int low = bands[band, 3];
      int middle = bands[band, 4];
      int high = bands[band, 5];
      vector[high - low + 1] ones = rep_vector(1, high - low + 1);
      // The log integrand at the window's middle, and relative to that, so that exp() stays in
      // range.
      vector[last - first + 1] at_middle = terms_by_pattern[first:last] * terms_by_node[middle]';
      target += chosen_by_band[band] * gain_chosen[:, middle];
      matrix[last - first + 1, high - low + 1] relative = terms_by_pattern[first:last]
          * (terms_by_node[low:high] - ones * terms_by_node[middle])' + chosen[first:last]
          * (gain_chosen[:, low:high] - gain_chosen[:, middle] * ones');
      target += dot_product(persons[first:last], at_middle + log(exp(relative) * ones));
    }
  }
}
