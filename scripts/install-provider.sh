#!/bin/sh
# Usage: scripts/install-provider.sh BINARY [MIRROR]
#
# Puts a built terraform-provider-sluice in a filesystem mirror: by default the
# one in which Terraform and OpenTofu both look without being told.
set -eu

binary=${1:?give the built provider, or run make install-provider}
mirror=${2:-$HOME/.terraform.d/plugins}
source=sluice.local/sluice-tf/sluice
version=0.1.0
platform=$(uname -s | tr '[:upper:]' '[:lower:]')_$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

directory=$mirror/$source/$version/$platform
mkdir -p "$directory"
install -m 755 "$binary" "$directory/terraform-provider-sluice_v$version"
echo "Installed $source $version in $mirror"
