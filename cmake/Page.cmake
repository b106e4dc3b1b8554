# Bundles web/ into page.js and page.css, which report/html/page.c embeds.

set(web ${PROJECT_SOURCE_DIR}/web)
if(EXISTS ${web}/bundle/page.js)
  # The source tarball contains the bundle, so that it builds without Node.js.
  set(page_bundle_directory ${web}/bundle)
else()
  find_program(ESBUILD esbuild HINTS ${PROJECT_SOURCE_DIR}/node_modules/.bin)
  if(NOT ESBUILD OR NOT EXISTS ${PROJECT_SOURCE_DIR}/node_modules/uplot)
    message(FATAL_ERROR "esbuild or uPlot is missing: run scripts/build, or 'npm ci --omit=dev'")
  endif()
  set(page_bundle_directory ${PROJECT_BINARY_DIR}/page)
  file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/*.js ${web}/*.css)
  add_custom_command(
    OUTPUT ${page_bundle_directory}/page.js ${page_bundle_directory}/page.css
    COMMAND ${ESBUILD} page=web/main.js page=web/styles/index.css --bundle --minify --format=esm
            --target=es2022 --log-level=warning --outdir=${page_bundle_directory}
            "--banner:js=/*! uPlot is Copyright (c) 2022 Leon Sorokin, under the MIT License. */"
    DEPENDS ${web_sources} ${PROJECT_SOURCE_DIR}/package-lock.json
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Bundling web/"
    VERBATIM)
endif()

set_source_files_properties(
  src/report/html/page.c
  PROPERTIES COMPILE_OPTIONS --embed-dir=${page_bundle_directory}
             OBJECT_DEPENDS "${page_bundle_directory}/page.js;${page_bundle_directory}/page.css")
