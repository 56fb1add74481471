add_subdirectory(expr)
add_subdirectory(data)
add_subdirectory(file)
add_subdirectory(plan)
