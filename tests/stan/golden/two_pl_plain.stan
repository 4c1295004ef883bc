// Written by irtformula: family bernoulli, link logit.
// Sizes, design matrices, prior constants and tuning all travel as data.
data {
  int<lower=0> prior_only;
  int<lower=0> N_person;
  int<lower=0> K_r_person;
  int<lower=0> N_item;
  int<lower=0> K_r_item;
  int<lower=0> K_b_beta;
  vector[K_b_beta] location_b_beta;
  vector[K_b_beta] scale_b_beta;
  int<lower=0> K_b_logalpha;
  vector[K_b_logalpha] location_b_logalpha;
  vector[K_b_logalpha] scale_b_logalpha;
  int<lower=0> K_sd_item;
  int<lower=0> K_normal_sd_item;
  array[K_normal_sd_item] int normal_sd_item;
  vector[K_normal_sd_item] location_normal_sd_item;
  vector[K_normal_sd_item] scale_normal_sd_item;
  int<lower=0> K_student_t_sd_item;
  array[K_student_t_sd_item] int student_t_sd_item;
  vector[K_student_t_sd_item] df_student_t_sd_item;
  vector[K_student_t_sd_item] location_student_t_sd_item;
  vector[K_student_t_sd_item] scale_student_t_sd_item;
  int<lower=0> K_sd_person;
  vector[K_sd_person] fixed_sd_person;
  real shape_cor_item;
  int<lower=0> N_row;
  vector[N_row] y_by_row;
  matrix[N_row, K_b_beta] X_beta_by_item;
  array[N_row] int item_of_row;
  matrix[N_row, K_b_logalpha] X_logalpha_by_item;
  array[N_row] int person_of_row;
}
parameters {
  vector[K_b_beta] b_beta;
  vector[K_b_logalpha] b_logalpha;
  vector<lower=0>[K_sd_item] sd_item;
  cholesky_factor_corr[K_r_item] L_item;
  vector[N_person * K_r_person] z_person;
  vector[N_item * K_r_item] z_item;
}
transformed parameters {
  // The model's parameters, as brms defines them.
  vector[K_sd_person] sd_person;
  matrix[N_person, K_r_person] r_person;
  matrix[N_item, K_r_item] r_item;
  real log_adjustment = 0;  // the group effects' density, and all Jacobians
  {
    sd_person = fixed_sd_person;
    // Effects of person, a coefficient at a time.
    for (k in 1:K_r_person) {
      real scale = sd_person[k];
      vector[N_person] z = segment(z_person, 1 + (k - 1) * N_person, N_person);
      log_adjustment -= 0.5 * dot_self(z);
      r_person[:, k] = scale * z;
    }
    // Effects of item, a coefficient at a time, each given those before it.
    {
      matrix[K_r_item, K_r_item] root = diag_pre_multiply(sd_item, L_item);
      matrix[N_item, K_r_item] so_far = rep_matrix(0, N_item, K_r_item);
      for (k in 1:K_r_item) {
        vector[N_item] z = segment(z_item, 1 + (k - 1) * N_item, N_item);
        log_adjustment -= 0.5 * dot_self(z);
        so_far += z * root[:, k]';
      }
      r_item = so_far;
    }
  }
}
model {
  // Priors.
  target += normal_lupdf(b_beta | location_b_beta, scale_b_beta);
  target += normal_lupdf(b_logalpha | location_b_logalpha, scale_b_logalpha);
  target += normal_lupdf(sd_item[normal_sd_item] | location_normal_sd_item, scale_normal_sd_item);
  target += student_t_lupdf(sd_item[student_t_sd_item] | df_student_t_sd_item,
      location_student_t_sd_item, scale_student_t_sd_item);
  target += lkj_corr_cholesky_lupdf(L_item | shape_cor_item);
  target += log_adjustment;
  if (!prior_only) {
    // The likelihood.
    vector[N_row] beta_by_row = X_beta_by_item * b_beta + r_item[item_of_row, 1];
    vector[N_row] logalpha_by_row = X_logalpha_by_item * b_logalpha + r_item[item_of_row, 2];
    vector[N_row] theta_by_row = r_person[person_of_row, 1];
    vector[N_row] mu_by_row = beta_by_row + exp(logalpha_by_row) .* theta_by_row;
    vector[N_row] abs_mu_by_row = abs(mu_by_row);
    vector[N_row] chance_by_row = inv_logit(abs_mu_by_row);
    target += dot_product(y_by_row, mu_by_row) - 0.5 * sum(mu_by_row) - 0.5 * sum(abs_mu_by_row)
        + sum(log(chance_by_row));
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
