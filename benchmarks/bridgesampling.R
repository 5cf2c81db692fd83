# The peer's side of evidence.py. Each run prints one line: its log evidence and CPU seconds.
suppressMessages(library(bridgesampling))
args <- commandArgs(trailingOnly = TRUE)
cpu <- function() sum(proc.time()[-3])

known_target <- function(family, d, draws, seeds, method, file) {
  scales <- 10^seq(-0.5, 0.5, length.out = d)
  factor <- scales * t(chol(0.7^abs(outer(1:d, 1:d, "-"))))
  inverse <- solve(factor)
  constant <- -sum(log(diag(factor))) - d * log(2 * pi) / 2
  log_density <- switch(family,
    skewed = function(x, data) -sum(x),
    `heavy-tailed` = function(x, data) -1.5 * sum(log(2 + x^2)),
    funnel = function(x, data) {
      dnorm(x[1], 0, 3, log = TRUE) + sum(dnorm(x[-1], 0, exp(x[1] / 2), log = TRUE))
    },
    `correlated normal` = function(x, data) constant - sum((inverse %*% (x - 5))^2) / 2
  )
  names <- paste0("x", 1:d)
  lower <- setNames(rep(if (family == "skewed") 0 else -Inf, d), names)
  input <- file(file, "rb")
  for (seed in 1:seeds) {
    chains <- coda::mcmc.list(lapply(1:4, function(chain) {
      values <- readBin(input, "double", draws * d)
      coda::mcmc(matrix(values, draws, d, byrow = TRUE, dimnames = list(NULL, names)))
    }))
    set.seed(seed)
    started <- cpu()
    result <- bridge_sampler(chains, log_density,
      data = NULL, lb = lower, ub = setNames(rep(Inf, d), names), method = method, silent = TRUE
    )
    cat(result$logml, cpu() - started, "\n")
  }
  close(input)
}

sleep_in_stan <- function(seeds) {
  # Debian's BH package has no headers of its own.
  if (dir.exists("/usr/include/boost")) rstan::rstan_options(boost_lib = "/usr/include")
  started <- cpu()
  model <- rstan::stan_model(model_code = "
    data { matrix[10, 18] y; vector[10] days; }
    parameters { vector[2] mu; vector<lower=0>[3] s; row_vector[18] z1; row_vector[18] z2; }
    model {
      matrix[10, 18] m = rep_matrix(mu[1] + s[1] * z1, 10) + days * (mu[2] + s[2] * z2);
      target += normal_lpdf(mu[1] | 300, 100) + normal_lpdf(mu[2] | 0, 20);
      target += normal_lpdf(s | 0, 50) + 3 * log(2);
      target += std_normal_lpdf(z1) + std_normal_lpdf(z2);
      target += normal_lpdf(to_vector(y) | to_vector(m), s[3]);
    }")
  compiling <- cpu() - started
  data <- list(y = matrix(lme4::sleepstudy$Reaction, 10), days = 0:9)
  for (draws in c(1500, 6000)) for (seed in 1:seeds) {
    started <- cpu()
    fit <- rstan::sampling(model, data,
      chains = 4, warmup = 1000, iter = 1000 + draws, seed = seed, refresh = 0
    )
    sampling <- cpu() - started
    for (method in c("normal", "warp3")) {
      set.seed(seed)
      started <- cpu()
      result <- bridge_sampler(fit, method = method, silent = TRUE)
      cat(sprintf(
        "%s %d %.5f %.3f %.3f %.3f\n", method, draws, result$logml, compiling, sampling, cpu() - started
      ))
    }
  }
}

if (args[1] == "sleep") {
  sleep_in_stan(as.integer(args[2]))
} else {
  numbers <- as.integer(args[2:4])
  known_target(args[1], numbers[1], numbers[2], numbers[3], args[5], args[6])
}
