#!/bin/sh
# Installs those Debian packages that the named parts need and this machine lacks.
# Usage: install_packages.sh PART...    (the parts are in cmake/debian-packages.txt)
set -eu

list="$(dirname "$0")/../cmake/debian-packages.txt"
wanted=$(awk -v parts=" $* " '!/^#/ && index(parts, " " $2 " ") { printf " %s", $1 }' "$list")

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian, so nothing is installed. Frit needs the likes of:$wanted" >&2
  exit 0
fi

missing=""
for package in $wanted; do
  if ! dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
    grep -qx installed; then
    missing="$missing $package"
  fi
done
[ -n "$missing" ] || exit 0

as_root=""
if [ "$(id -u)" -ne 0 ]; then
  if ! command -v sudo >/dev/null; then
    echo "There is no sudo here. Run this as root: apt-get install$missing" >&2
    exit 1
  fi
  as_root=sudo
fi

echo "Installing missing system packages:$missing" >&2
$as_root apt-get update
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing
