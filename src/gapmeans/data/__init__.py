"""Arrays and data frames as the estimators take them: each column's spec, and the encoded rows."""
