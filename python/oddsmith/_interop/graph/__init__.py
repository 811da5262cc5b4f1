"""The preprocessing of an imported model, as a graph of operations on columns.

A converter describes the source's steps to a `GraphBuilder`. The result is a `ColumnGraph`, which
`PipelineFit` compiles for the dtypes of its input and runs as the transform stage of a plan.
"""
