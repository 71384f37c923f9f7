"""The options that a tile's loop is compiled with."""

# Leave only matrix products to YNNPACK. Its sums are slow over short axes, and can crash on constants.
XLA_SUMS = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
# Use the widest vectors. Each core has a tile of its own, so neither split an operation among cores nor
# schedule several at once.
# A small loop must not become one kernel either: the compiler aborts on a barrier inside one.
CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,small-while-loop-hoisting",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    **XLA_SUMS,
}
