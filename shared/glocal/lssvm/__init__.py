"""Least-squares support vector machines, as pure and deterministic functions on arrays.

Every fit minimises `C * sum_i weight_i * (y_i - f(x_i))^2 + |f|^2` over `f(x) = sum_j alpha_j k(x, c_j) + b`.
Throughout, `x` is (rows, features) and finite, `weight` is (rows,) and positive, and `y` is (rows,) of -1 and
+1, or (rows, outputs) with one such column a class.
"""
