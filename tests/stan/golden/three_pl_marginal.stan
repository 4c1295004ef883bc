// Written by irtformula: family bernoulli, link identity.
// Sizes, design matrices, prior constants and tuning all travel as data.
data {
  int<lower=0> prior_only;
  int<lower=0> N_raw;
  int<lower=0> N_ridge;
  int<lower=0> entries_local_scale;  // nonzero entries of local_scale
  int<lower=0> N_item;
  int<lower=0> K_r_item;
  int<lower=0> first_r_item;
  int<lower=0> K_r_item_2;
  int<lower=0> first_r_item_2;
  int<lower=0> K_b_beta;
  int<lower=0> free_b_beta;
  int<lower=0> first_b_beta;
  int<lower=0> K_b_logalpha;
  int<lower=0> free_b_logalpha;
  int<lower=0> first_b_logalpha;
  int<lower=0> K_b_logitg;
  int<lower=0> free_b_logitg;
  int<lower=0> first_b_logitg;
  int<lower=0> K_b_theta;
  int<lower=0> free_b_theta;
  int<lower=0> first_b_theta;
  int<lower=0> K_sd_item;
  int<lower=0> K_normal_sd_item;
  int<lower=0> K_student_t_sd_item;
  int<lower=0> K_sd_item_2;
  int<lower=0> K_sd_person;
  int<lower=0> N_pattern;
  int<lower=0> N_node;
  int<lower=0> N_band;
  int<lower=0> N_outcome;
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
  matrix[N_item, K_r_item_2] information_item_2;
  matrix[N_item, K_r_item_2] pull_item_2;
  array[K_r_item_2] int is_swept_item_2;
  vector[K_b_beta] location_b_beta;
  vector[K_b_beta] scale_b_beta;
  matrix[K_b_beta, K_r_item] shift_b_beta_item;
  matrix[K_b_beta, free_b_beta] basis_b_beta;
  vector[K_b_beta] start_b_beta;
  vector[K_b_logalpha] location_b_logalpha;
  vector[K_b_logalpha] scale_b_logalpha;
  matrix[K_b_logalpha, K_r_item] shift_b_logalpha_item;
  matrix[K_b_logalpha, free_b_logalpha] basis_b_logalpha;
  vector[K_b_logalpha] start_b_logalpha;
  vector[K_b_logitg] location_b_logitg;
  vector[K_b_logitg] scale_b_logitg;
  matrix[K_b_logitg, K_r_item_2] shift_b_logitg_item_2;
  matrix[K_b_logitg, free_b_logitg] basis_b_logitg;
  vector[K_b_logitg] start_b_logitg;
  vector[K_b_theta] location_b_theta;
  vector[K_b_theta] scale_b_theta;
  matrix[K_b_theta, free_b_theta] basis_b_theta;
  vector[K_b_theta] start_b_theta;
  array[K_normal_sd_item] int<lower=1> normal_sd_item;
  vector[K_normal_sd_item] location_normal_sd_item;
  vector[K_normal_sd_item] scale_normal_sd_item;
  array[K_student_t_sd_item] int<lower=1> student_t_sd_item;
  vector[K_student_t_sd_item] df_student_t_sd_item;
  vector[K_student_t_sd_item] location_student_t_sd_item;
  vector[K_student_t_sd_item] scale_student_t_sd_item;
  vector[K_sd_item] knee_sd_item;
  vector[K_sd_item_2] location_sd_item_2;
  vector[K_sd_item_2] scale_sd_item_2;
  vector[K_sd_item_2] knee_sd_item_2;
  vector[K_sd_person] fixed_sd_person;
  real shape_cor_item;
  vector[N_pattern] persons;
  vector[N_node] nodes;
  array[N_band, 5] int bands;
  matrix[N_pattern, K_b_theta] X_theta_by_person;
  vector[K_sd_person] persons_by_sd;
  matrix[N_item, K_b_beta] X_beta_by_item;
  matrix[N_item, K_b_logalpha] X_logalpha_by_item;
  array[N_outcome] int<lower=1> item_of_outcome;
  vector[N_outcome] y_by_outcome;
  matrix[N_item, K_b_logitg] X_logitg_by_item;
  vector[N_outcome] failures_by_outcome;
  vector[N_outcome] base_chosen;
  array[N_chosen] int<lower=1> outcome_of_chosen;
  array[N_chosen] int<lower=1> base_of_chosen;
  matrix[N_band, N_chosen] chosen_by_band;
  matrix[N_pattern, N_chosen] chosen;
  vector[N_item] usual_lift_lower;
  matrix[N_item, K_r_item] push_lower_r_item;
  matrix[N_item, K_r_item] vagueness_item;
}
parameters {
  // Every unbounded parameter and group effect, in coordinates that are about standard normal.
  vector[N_raw] raw;
  vector[K_sd_item] raw_sd_item;
  vector[K_sd_item_2] raw_sd_item_2;
  cholesky_factor_corr[K_r_item] L_item;
}
transformed parameters {
  // The model's parameters, as brms defines them.
  vector[K_sd_item] sd_item;
  vector[K_sd_item_2] sd_item_2;
  vector[K_sd_person] sd_person;
  vector[K_b_beta] b_beta;
  vector[K_b_logalpha] b_logalpha;
  vector[K_b_logitg] b_logitg;
  vector[K_b_theta] b_theta;
  matrix[N_item, K_r_item] r_item;
  matrix[N_item, K_r_item_2] r_item_2;
  real log_adjustment = 0;  // the group effects' density, and all Jacobians
  {
    // A linear map undoes the tuning: a stretch along the posterior's ridges, then local scales.
    vector[N_raw] tuned = origin + csr_matrix_times_vector(N_raw, N_raw, local_scale,
        columns_local_scale, starts_local_scale, raw + along_ridges * (across_ridges * raw));
    // sd_item is exp(raw_sd_item) below its knee, and linear in it above.
    log_adjustment += sum(log(knee_sd_item) - log1p_exp(log(knee_sd_item) - raw_sd_item));
    sd_item = knee_sd_item .* log1p_exp(raw_sd_item - log(knee_sd_item));
    // sd_item_2 is exp(raw_sd_item_2) below its knee, and linear in it above.
    log_adjustment += sum(log(knee_sd_item_2) - log1p_exp(log(knee_sd_item_2) - raw_sd_item_2));
    sd_item_2 = knee_sd_item_2 .* log1p_exp(raw_sd_item_2 - log(knee_sd_item_2));
    sd_person = fixed_sd_person;
    // Effects of item, a coefficient at a time, each given those before it.
    {
      matrix[K_r_item, K_r_item] root = diag_pre_multiply(sd_item, L_item);
      matrix[N_item, K_r_item] so_far = rep_matrix(0, N_item, K_r_item);
      // What a coefficient's data say of the earlier ones, through the correlations.
      matrix[N_item, K_r_item] passed_information = rep_matrix(0, N_item, K_r_item);
      matrix[N_item, K_r_item] passed_pull = rep_matrix(0, N_item, K_r_item);
      for (k in 2:K_r_item) {
        vector[N_item] passed = inv(rep_vector(square(root[k, k]), N_item) .* information_item[:, k]
            + 1);
        passed_information[:, k] = passed .* information_item[:, k];
        passed_pull[:, k] = passed .* pull_item[:, k];
      }
      for (k in 1:K_r_item) {
        real scale = root[k, k];
        vector[N_item] z = segment(tuned, first_r_item + (k - 1) * N_item, N_item);
        vector[N_item] scales = rep_vector(scale, N_item);
        vector[N_item] evidence = square(scales) .* information_item[:, k];
        vector[N_item] tug = scales .* (pull_item[:, k] - information_item[:, k] .* so_far[:, k]);
        if (k < K_r_item) {
          evidence += passed_information[:, (k + 1):] * square(root[(k + 1):, k]);
          tug += (passed_pull - passed_information .* so_far)[:, (k + 1):] * root[(k + 1):, k];
        }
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
        so_far += standard * root[:, k]';
      }
      r_item = so_far;
    }
    vector[K_r_item] mean_item = (rep_row_vector(1.0 / N_item, N_item) * r_item)';
    // Effects of item_2, a coefficient at a time.
    for (k in 1:K_r_item_2) {
      real scale = sd_item_2[k];
      vector[N_item] z = segment(tuned, first_r_item_2 + (k - 1) * N_item, N_item);
      vector[N_item] scales = rep_vector(scale, N_item);
      vector[N_item] evidence = square(scales) .* information_item_2[:, k];
      vector[N_item] tug = scales .* pull_item_2[:, k];
      // Shrinkage near 1 leaves an effect non-centred; near 0 it is centred.
      vector[N_item] shrinkage = inv_sqrt(evidence + 1);
      vector[N_item] standard = shrinkage .* (z + shrinkage .* tug);
      log_adjustment += sum(log(shrinkage));
      if (is_swept_item_2[k]) {
        // The data say nothing of the effects' mean, so it keeps the scale of its prior.
        standard += rep_vector((sum(z) - sum(standard)) / N_item, N_item);
        log_adjustment += log(sum(inv(shrinkage)));
      }
      log_adjustment -= 0.5 * dot_self(standard);
      r_item_2[:, k] = scales .* standard;
    }
    vector[K_r_item_2] mean_item_2 = (rep_row_vector(1.0 / N_item, N_item) * r_item_2)';
    b_beta = start_b_beta + basis_b_beta * segment(tuned, first_b_beta, free_b_beta)
        - shift_b_beta_item * mean_item;
    b_logalpha = start_b_logalpha + basis_b_logalpha * segment(tuned, first_b_logalpha,
        free_b_logalpha) - shift_b_logalpha_item * mean_item;
    b_logitg = start_b_logitg + basis_b_logitg * segment(tuned, first_b_logitg, free_b_logitg)
        - shift_b_logitg_item_2 * mean_item_2;
    b_theta = start_b_theta + basis_b_theta * segment(tuned, first_b_theta, free_b_theta);
    // Each item's other parameters follow its asymptotes, which keeps its curve in place.
    vector[N_item] lift_lower = inv(1.1 - inv_logit(X_logitg_by_item * b_logitg + r_item_2[:, 1]))
        - usual_lift_lower;
    matrix[K_r_item, K_r_item] precision_item = crossprod(inverse(diag_pre_multiply(sd_item,
        L_item)));
    // Effects follow only as far as their prior lets them, and it then applies to where they are.
    matrix[N_item, K_r_item] damping_item = diag_post_multiply(vagueness_item,
        diagonal(precision_item));
    matrix[N_item, K_r_item] move_item = (diag_pre_multiply(lift_lower, push_lower_r_item)) .* inv(1
        + damping_item);
    log_adjustment -= sum((move_item * precision_item) .* (r_item + 0.5 * move_item));
    r_item += move_item;
  }
}
model {
  // Priors.
  target += normal_lupdf(b_beta | location_b_beta, scale_b_beta);
  target += normal_lupdf(b_logalpha | location_b_logalpha, scale_b_logalpha);
  target += normal_lupdf(b_logitg | location_b_logitg, scale_b_logitg);
  target += normal_lupdf(b_theta | location_b_theta, scale_b_theta);
  target += normal_lupdf(sd_item[normal_sd_item] | location_normal_sd_item, scale_normal_sd_item);
  target += student_t_lupdf(sd_item[student_t_sd_item] | df_student_t_sd_item,
      location_student_t_sd_item, scale_student_t_sd_item);
  target += normal_lupdf(sd_item_2 | location_sd_item_2, scale_sd_item_2);
  target += lkj_corr_cholesky_lupdf(L_item | shape_cor_item);
  target += log_adjustment;
  if (!prior_only) {
    // The likelihood, with each ability integrated over an even grid. Persons whose responses say
    // the same share a pattern.
    vector[N_pattern] ability_mean = X_theta_by_person * b_theta;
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
    vector[N_item] beta_by_item = X_beta_by_item * b_beta + r_item[:, 1];
    vector[N_item] logalpha_by_item = X_logalpha_by_item * b_logalpha + r_item[:, 2];
    matrix[N_item, 2] factors_by_item;
    factors_by_item[:, 1] = -beta_by_item;
    factors_by_item[:, 2] = -exp(logalpha_by_item);
    matrix[N_node, 2] factors_by_node;
    factors_by_node[:, 1] = rep_vector(1, N_node);
    factors_by_node[:, 2] = ability_by_node;
    matrix[N_item, N_node] below_by_item_node = inv_logit(factors_by_item * factors_by_node');
    vector[N_item] logitg_by_item = X_logitg_by_item * b_logitg + r_item_2[:, 1];
    vector[N_item] lower_by_item = inv_logit(logitg_by_item);
    vector[N_item] term_by_item = 1 - lower_by_item;
    vector[N_outcome] chance_by_outcome = y_by_outcome .* lower_by_item[item_of_outcome]
        + failures_by_outcome .* term_by_item[item_of_outcome];
    matrix[N_item, 2] factors_by_item_2;
    factors_by_item_2[:, 1] = beta_by_item;
    factors_by_item_2[:, 2] = exp(logalpha_by_item);
    matrix[N_node, 2] factors_by_node_2;
    factors_by_node_2[:, 1] = rep_vector(1, N_node);
    factors_by_node_2[:, 2] = ability_by_node;
    matrix[N_item, N_node] curve_by_item_node = factors_by_item_2 * factors_by_node_2';
    matrix[N_item, N_node] above_by_item_node = inv_logit(curve_by_item_node);
    matrix[N_outcome, N_node] log_chance_by_outcome_node = log(1e-300
        + diag_pre_multiply(chance_by_outcome, below_by_item_node[item_of_outcome])
        + diag_pre_multiply(1 * y_by_outcome + (1 - 1) * failures_by_outcome,
        above_by_item_node[item_of_outcome]));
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
generated quantities {
  // Correlations, in the order (1, 2), (1, 3), (2, 3), (1, 4) and so on.
  vector[choose(K_r_item, 2)] cor_item;
  {
    int place = 1;
    for (k in 2:K_r_item) {
      for (j in 1:(k - 1)) {
        cor_item[place] = dot_product(L_item[j], L_item[k]);
        place += 1;
      }
    }
  }
}
