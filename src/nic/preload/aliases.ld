/* Other names of the wrappers. On a 64-bit machine, libc has one function for each pair. */
open64 = open;
openat64 = openat;
__open64_2 = __open_2;
__openat64_2 = __openat_2;
fopen64 = fopen;
freopen64 = freopen;
stat64 = stat;
lstat64 = lstat;
fstat64 = fstat;
fstatat64 = fstatat;
__xstat64 = __xstat;
__lxstat64 = __lxstat;
__fxstat64 = __fxstat;
__fxstatat64 = __fxstatat;
eaccess = euidaccess;
readdir64 = readdir;
scandir64 = scandir;
glob64 = glob;
fcntl64 = fcntl;
pread64 = pread;
__pread64_chk = __pread_chk;
fseeko = fseek;
fseeko64 = fseek;

/* The linker would export its marks for next.c's section. */
VERSION { { local: __start_*; __stop_*; }; }
