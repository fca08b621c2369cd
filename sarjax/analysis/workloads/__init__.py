"""The jobs that the benchmark times, each with what it is compared with."""
