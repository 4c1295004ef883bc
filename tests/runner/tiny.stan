// The one program that the runner's tests share. Its posterior is known exactly.
data {
  int<lower=0> N;
  int<lower=0> K;
  matrix[2, 3] centre;
  array[2, 3] int counts;
  matrix[5, K] wide;
  matrix[K, 5] tall;
  vector[N] padding;
  real ceiling;
}
parameters {
  matrix[2, 3] location;
  real<lower=0> scale;
  vector[K] spare;
}
model {
  if (location[1, 1] > ceiling) {
    reject("location is above the ceiling");
  }
  to_vector(location) ~ normal(to_vector(centre), 1);
  scale ~ exponential(1);
  spare ~ std_normal();
  // A long sum, whose rounding shows how memory is aligned.
  target += -sum(exp(padding * scale));
}
generated quantities {
  array[2, 3] int counts_seen = counts;
  real ceiling_seen = ceiling;
}
