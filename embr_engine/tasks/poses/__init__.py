"""Human pose, by the mixture-of-parts tree of Yang and Ramanan (TPAMI 2013)."""
