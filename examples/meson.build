host_example = executable('host', 'host.c', dependencies: shared_host_dependency)
