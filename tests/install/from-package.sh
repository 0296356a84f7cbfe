#!/bin/bash
# from-package.sh BUILD: installs that build's .deb, uses it as an ordinary user, and removes it.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

[[ ! -e /usr/bin/rtally ]] || fail "rtally is installed already, and this test would remove it"
package=$(echo "$build"/rtally_*.deb)

trap 'dpkg --purge rtally >/dev/null; rm -rf "$scratch"' EXIT
dpkg --path-include='/usr/share/*' --install "$package" >/dev/null
as_user bash use.sh /usr

# names_of PACKAGE: its own, and those that it provides
names_of() {
	dpkg-query -W -f '${Package},${Provides}' "$1" | tr , '\n' | awk '{ print $1 }'
}

# Linked or loaded on demand, a library's name is in the file. libibverbs loads libmlx5.
depends=$(dpkg-deb --field "$package" Depends | tr ',|' '\n' | awk '{ print $1 }')
for library in libmlx5 $(grep -ahoE 'lib[a-z0-9_-]+\.so\.[0-9.]*[0-9]' \
	/usr/bin/rtally "$(pkg-config --variable=libdir rtally)"/{librtally.so,rtally/*} |
	grep -v rtally | cut -d. -f1 | sort -u); do
	owner=$(dpkg-query --search "*/lib/$(cc -print-multiarch)/$library.so.*[0-9]" |
		cut -d: -f1 | sort -u)
	grep -qxF "$depends" <<<"$(names_of "$owner")" ||
		fail "the package needs $library, and does not depend on $owner"
	echo "ok: it depends on $owner, for $library"
done
