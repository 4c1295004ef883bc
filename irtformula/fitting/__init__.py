"""From a sampling plan to draws: pilot runs, the main run and its checks."""
