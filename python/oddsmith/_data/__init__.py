"""Conversion of user input to the arrays that the Rust extension reads.

A feature matrix passes through five stages, in this order. `reader` calls them: start there.

1. `libraries`: detect the container (pandas, polars, Arrow, another frame, or an array).
2. `frames`, `records`: select the columns of a frame, or the fields of records, by name.
3. `columns`: convert each column to a numeric view, a lazily copied column or a categorical column.
4. `categories`: encode the categorical columns as integer codes.
5. `tables`: the result, a `Table` of numeric columns.

`fast_reader` replaces stages 2 to 4 by one call of the extension, for records and small frames that
need no warning or error. `dtypes` summarizes the input for imported pipelines.

`kernels` then runs a function of the extension over the blocks of a `Table`.

Conversion does not scan the values. A kernel detects an invalid value during its pass and raises
`BadValue`. Only then does `table_checks` (or `validation`, for a vector) locate it for the message.

The stages use these modules, which also convert one-dimensional arguments:

- `arrays`, `series`, `numeric_frames`: an array-like, one series or a numeric frame as NumPy data.
- `factorization`: the distinct values of a series, and a code for each row.
- `text_levels`: checks for misspelled levels and for numbers stored as text.
- `validation`: requirements on values and weights, and the parts of error messages.

Other arguments have one module each: `labels` (class labels), `alignment` (input that is indexed by
class or by feature name) and `splits` (cross-validation).
"""
