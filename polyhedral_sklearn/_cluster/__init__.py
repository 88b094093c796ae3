"""The passes over a partitioned table that `polyhedral_sklearn.dask` makes."""
