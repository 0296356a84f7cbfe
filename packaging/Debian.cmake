# The `package` target: one .deb, for the release of Debian or Ubuntu that builds it.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The rtally authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "RDMA flow counters and statistics, with a software NIC")
set(CPACK_PACKAGE_DESCRIPTION
"rtally counts flows and shows port, QP and memory region statistics on RDMA
devices. Its software NIC runs unmodified verbs programs without hardware,
a kernel module or root. The package holds the command, the NIC and librtally.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)

# dpkg-shlibdeps finds what is linked. These are loaded on demand, by libibverbs and by rtally.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ibverbs-providers, libmicrohttpd12, libpcap0.8")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ibverbs-utils, iproute2, libibverbs-dev")

include(CPack)
