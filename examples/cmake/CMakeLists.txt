# Exports a policy as part of the build: cmake -B build -DPOLICY=my_policy.json
cmake_minimum_required(VERSION 3.16)
project(controller C)

set(POLICY cartpole CACHE STRING "A policy file, or the name of a bundled policy")
set(MCU "" CACHE STRING "The core whose kernel to add, such as cortex-m4")
find_program(EXPORT_POLICY export-policy)
get_filename_component(policy_file "${POLICY}" ABSOLUTE)
if(EXISTS "${policy_file}")
    set(POLICY "${policy_file}")
else()
    set(policy_file "")
endif()

set(exported "${CMAKE_CURRENT_BINARY_DIR}/exported")
add_custom_command(
    OUTPUT "${exported}/policy.c" "${exported}/policy.h"
    COMMAND "${EXPORT_POLICY}" "${POLICY}" --name policy -o "${exported}" "$<$<BOOL:${MCU}>:--mcu=${MCU}>"
    DEPENDS ${policy_file}
    COMMAND_EXPAND_LISTS VERBATIM
)
add_library(policy "${exported}/policy.c")
target_include_directories(policy PUBLIC "${exported}")

add_executable(controller main.c)
target_link_libraries(controller PRIVATE policy)
