# For RHEL 8 and later, and their rebuilds. It has been built only with Debian's rpmbuild.
# docs/cluster.md says where the dependencies come from.

# RHEL 8's liburing is older than 2.3.
%if 0%{?rhel} == 8
%bcond_with uring
%else
%bcond_without uring
%endif
# Without Zydis 4, a pool on x86-64 caches nothing by default.
%ifarch x86_64
%bcond_without zydis
%else
%bcond_with zydis
%endif
# RHEL's Open MPI lacks the internal headers. For one that has them, and that pkg-config does not
# find, add: --with openmpi --define 'openmpi_prefix PREFIX'
%bcond_with openmpi

# The build asks for link-time optimisation itself, in the one way that its hooks allow.
%global _lto_cflags %{nil}
# The preload and the plug-in are no libraries to link with.
%global __provides_exclude ^(pinpool-preload|mca_mpool_.*)\\.so

Name:           pinpool
Version:        0.3.0
Release:        1%{?dist}
Summary:        Cache and budget for registered (pinned) memory
License:        BSD-3-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  hwloc-devel
BuildRequires:  jansson-devel
BuildRequires:  libevent-devel
BuildRequires:  make
BuildRequires:  ncurses-devel
BuildRequires:  pkgconfig
BuildRequires:  rdma-core-devel
%if %{with uring}
BuildRequires:  liburing-devel >= 2.3
%endif
%if %{with zydis}
BuildRequires:  zydis-devel >= 4
%endif

%description
pinpool keeps RDMA memory registrations for reuse, retires them when their
memory goes away, and keeps the processes of a node within what it can pin.

%package devel
Summary:        Development files for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description devel
The C and C++ headers, the files for pkg-config and CMake, the examples and
the man pages of the calls.

%package tools
Summary:        Tools and manual for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description tools
Tools that say why a process cannot register memory, show who pins memory on a
node, verify transfers, and put the cache and the budget under unchanged verbs
programs: one at a time, by a module, or for all of Slurm's tasks.

%if %{with openmpi}
%package openmpi
Summary:        Open MPI plug-in for %{name}
Requires:       %{name}%{?_isa} = %{version}-%{release}
# For the preload.
Requires:       %{name}-tools%{?_isa} = %{version}-%{release}

%description openmpi
The components that put pinpool under unchanged MPI programs. They are
installed in the one Open MPI that they were built for.
%endif

%prep
%autosetup

%build
# Or else libtool takes the library folder for an unusual one, and adds a run path.
export LT_SYS_LIBRARY_PATH=%{_libdir}
%configure \
    --disable-silent-rules \
    --docdir=%{_docdir}/%{name}-tools \
    --with-verbs --with-rdmacm --with-hwloc --with-jansson --with-ncurses \
    --with%{!?with_uring:out}-uring \
    --with%{!?with_zydis:out}-zydis \
    --with%{!?with_openmpi:out}-openmpi%{?with_openmpi:%{?openmpi_prefix:=%{openmpi_prefix}}}
%make_build

%install
%make_install
# The second is for Debian alone.
find %{buildroot} \( -name '*.la' -o -name divert-pmix-params \) -delete
find %{buildroot} -name 'mca_mpool_*.so' -printf '/%%P\n' >openmpi.files

%check
# The hooks on this glibc, and a verified transfer. The whole suite needs glibc 2.34 and more.
%ifarch x86_64 aarch64
tests=test/integration/monitor
%make_build $tests/hooks_alone $tests/inline_calls.la $tests/storage.la
MONITOR_MODULES=$PWD/$tests/.libs $tests/hooks_alone
%endif
contrib/tools/pingpong/pinpool-pingpong --size 4k --iterations 20

%files
%license LICENSE
%doc NEWS README.md
%{_libdir}/libpinpool.so.1{,.*}

%files devel
%doc contrib/examples/*.[ch] contrib/examples/cmake
%doc contrib/examples/component/*.c contrib/examples/blobs/*.[ch] contrib/examples/stream/*.[ch]
%{_includedir}/pinpool.h
%{_includedir}/pinpool.hpp
%{_includedir}/pinpool/
%dir %{_libdir}/cmake
%{_libdir}/cmake/pinpool/
%{_libdir}/libpinpool.so
%{_libdir}/pkgconfig/pinpool.pc
%{_mandir}/man3/pinpool*.3*

%files tools
%{_bindir}/pinpool-*
%{_libdir}/pinpool/
%{_libexecdir}/pinpool/
%dir %{_datadir}/modulefiles
%{_datadir}/modulefiles/pinpool
%doc %{_docdir}/%{name}-tools/
%{_mandir}/man1/pinpool-*.1*
%{_mandir}/man7/pinpool*.7*

%if %{with openmpi}
%files openmpi -f openmpi.files
%endif

%changelog
* Fri Jan 01 2027 The pinpool project <pinpool@example.org> - 0.3.0-1
- First RPM; see NEWS
