"""Reading the files that users and benchmarks bring, as rows and examples."""
