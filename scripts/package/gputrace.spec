# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Packs the files that scripts/package/rpm has staged.

# What the rpm of RHEL 8 and SLES 15 reads, and the files as they are
%global _binary_payload w6.gzdio
%global _binary_filedigest_algorithm 8
%global _build_id_links none
%global __os_install_post %{nil}
%global debug_package %{nil}
# The bundled libraries are neither offered to other packages nor asked of them.
%global __provides_exclude_from ^/usr/lib/gputrace/
%global __requires_exclude ^(%{bundled})
%global __requires_exclude_from ^/usr/(bin/gputrace-asm$|share/)

Name: gputrace
Version: %{getenv:VERSION}
Release: 1
Summary: %{getenv:SUMMARY}
# The libraries' own are in /usr/share/doc/gputrace/third-party.
License: GPL-2.0-only OR BSD-2-Clause
Packager: gputrace developers
Suggests: python3

%description
%{getenv:DESCRIPTION}

%install
cp -a %{staged}/. %{buildroot}

%preun -f %{before_removal}

%files
%defattr(-,root,root,-)
%dir /etc/gputrace
%config(noreplace) /etc/gputrace/gputraced.conf
/usr/bin/*
/usr/sbin/*
/usr/lib/gputrace
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/*
/usr/share/zsh/site-functions/*
/usr/share/man/man?/*
/usr/share/doc/gputrace
