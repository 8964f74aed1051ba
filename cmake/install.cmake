install(TARGETS mq)
install(FILES completions/mq.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME mq)
install(FILES completions/_mq DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES completions/mq.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES ${RAFT_INCLUDE_DIR}/../share/doc/libraft-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences
        RENAME libraft)
install(FILES /usr/share/common-licenses/LGPL-2.1 /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/GPL-3
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)

# Loading shared libraries would take longer than a short command's whole work, so those that can be are linked in.
# Their copyright notices are installed with mq.
foreach(package libstdc++6 libfmt-dev libspdlog-dev libyaml-cpp-dev libre2-dev libdeflate-dev libsnappy-dev liblz4-dev
        libzstd-dev libasio-dev libcli11-dev libsimdjson-dev libboost1.81-dev libcsv-dev
        libboost-json1.81-dev libboost-url1.81-dev libprotobuf-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences RENAME ${package})
endforeach()
