# Has PROGRAM print its man pages and bash completion into DIRECTORY.
function(capture file)
  execute_process(COMMAND ${PROGRAM} ${ARGN} OUTPUT_FILE ${DIRECTORY}/${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(MAKE_DIRECTORY ${DIRECTORY}/man1)
capture(man1/linerate.1 --man)
capture(linerate.bash --bash-completion)

file(STRINGS ${DIRECTORY}/linerate.bash cases REGEX "^  \\*:[a-z]+:")
foreach(case IN LISTS cases)
  if(case MATCHES "^  \\*:([a-z]+):")
    capture(man1/linerate-${CMAKE_MATCH_1}.1 --man ${CMAKE_MATCH_1})
  endif()
endforeach()
