#!/usr/bin/env bash
# Fills the folder $1 with the little of Debian that the image needs.
set -euo pipefail

root=$1
libraries=/usr/lib/$(uname -m)-linux-gnu
loader=$(ldd /bin/sh | grep -o '/lib.*/ld-linux[^ ]*')
mkdir -p "$root"/{data,etc/ssl/certs,var/lib/dpkg/status.d}
ln -s usr/lib "$root/lib"
chown 65532:65532 "$root/data"

# NVIDIA's libcuda needs all of these too, and debian_version tells its runtime where to put it.
cp --parents --dereference --target-directory "$root" \
  "$libraries"/lib{c.so.6,dl.so.2,m.so.6,pthread.so.0,resolv.so.2,rt.so.1} \
  /etc/{debian_version,os-release} /usr/share/doc/{ca-certificates,libc6}/copyright \
  /usr/share/common-licenses/{GPL-2,LGPL-2.1,MPL-2.0}
install -D "$loader" "$root$loader"

# The public authorities alone, without any that the builder's network adds.
cat /usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"

# Where vulnerability scanners look in an image that has no dpkg.
for package in ca-certificates libc6; do
  dpkg-query --status $package >"$root/var/lib/dpkg/status.d/$package"
done

printf '%s\n' root:x:0:0::/:/nonexistent tensift:x:65532:65532::/data:/nonexistent >"$root/etc/passwd"
printf '%s\n' root:x:0: tensift:x:65532: >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
