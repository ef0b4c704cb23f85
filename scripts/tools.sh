#!/bin/sh
# Usage: scripts/tools.sh PROGRAM...
#
# Makes each program available: one on PATH is used as it is, and a missing one
# is installed below .tools, whose bin directory the Makefile puts first on PATH.
# "providers" stands for a mirror of the null, random and local providers, in
# .tools/plugins. PostgreSQL, Chromium, curl and jq are the system's, or Debian's packages.
# Programs come from conda-forge where micromamba exists, and otherwise from
# their makers' releases, checked against the published checksums. Without
# micromamba, sshd and git-lfs are Debian's packages, and checkov and moto are
# from PyPI.
set -eu

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
PATH=$tools/bin:$PATH
os=$(uname -s | tr '[:upper:]' '[:lower:]')
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

version() {
	case $1 in
	terraform) echo 1.15.5 ;;
	tofu) echo 1.11.5 ;;
	terragrunt) echo 1.0.6 ;;
	gitea) echo 1.25.5 ;;
	vault) echo 2.0.1 ;;
	golangci-lint) echo 2.12.2 ;;
	conftest) echo 0.68.0 ;;
	postgresql) echo 18 ;;
	terraform-provider-null) echo 3.3.0 ;;
	terraform-provider-random) echo 3.9.0 ;;
	terraform-provider-local) echo 2.9.0 ;;
	terraform-provider-aws) echo 6.46.0 ;;
	moto_server) echo 5.1.22 ;;
	sshd) echo 10.5p1 ;;
	git-lfs) echo 3.7.1 ;;
	tflint) echo 0.62.1 ;;
	checkov) echo 3.2.489 ;;
	helm) echo 4.2.0 ;;
	nginx) echo 1.31.1 ;;
	goreleaser) echo 2.11.2 ;;
	chromium | curl | jq) echo latest ;;
	*) echo "$0: $1 is not on PATH; install it" >&2 && exit 1 ;;
	esac
}

# The tests need ephemeral variables and Terragrunt's TG_ names, so an older
# program on PATH counts as missing.
present() {
	case $1 in
	terraform-provider-*) [ -d "$tools/plugins/registry.terraform.io/hashicorp/${1##*-}" ] ;;
	postgresql) [ -x "$tools/postgresql/initdb" ] || adopt_postgresql ;;
	sshd | nginx) command -v "$1" >/dev/null || { [ -x "/usr/sbin/$1" ] && ln -sf "/usr/sbin/$1" "$tools/bin/$1"; } ;;
	chromium) command -v chromium >/dev/null || adopt_chromium ;;
	terraform) CHECKPOINT_DISABLE=1 terraform version 2>/dev/null | grep -Eq '^Terraform v1\.[1-9][0-9]' ;;
	tofu) tofu version 2>/dev/null | grep -Eq '^OpenTofu v1\.(1[1-9]|[2-9][0-9])' ;;
	terragrunt) terragrunt --help 2>/dev/null | grep -q TG_ ;;
	*) command -v "$1" >/dev/null ;;
	esac
}

# Debian keeps PostgreSQL's server off PATH.
adopt_postgresql() {
	for initdb in /usr/lib/postgresql/*/bin/initdb "$(command -v initdb)" "$tools/conda/postgresql/bin/initdb"; do
		[ -x "$initdb" ] && ln -sfn "$(dirname "$initdb")" "$tools/postgresql" && return
	done
}

adopt_chromium() {
	for browser in chromium-browser google-chrome "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
		found=$(command -v "$browser") || continue
		printf '#!/bin/sh\nexec "%s" "$@"\n' "$found" >"$tools/bin/chromium" && chmod +x "$tools/bin/chromium" && return
	done
	return 1
}

from_system() {
	if ! command -v apt-get >/dev/null; then
		echo "$0: $1 is missing; install it with your system's package manager" >&2
		exit 1
	fi
	sudo=$([ "$(id -u)" = 0 ] || echo sudo)
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$1" >/dev/null
}

# from_pypi PROGRAM REQUIREMENT
from_pypi() {
	python3 -c 'import ensurepip' 2>/dev/null || from_system python3-venv
	python3 -m venv --clear "$tools/python/$1"
	"$tools/python/$1/bin/pip" install --quiet "$2"
	ln -sf "$tools/python/$1/bin/$1" "$tools/bin/$1"
}

from_conda() {
	extras=
	case $1 in
	moto_server) package=moto extras="flask flask-cors" ;;
	tofu) package=opentofu ;;
	sshd) package=openssh ;;
	helm) package=kubernetes-helm ;;
	*) package=$1 ;;
	esac
	prefix=$tools/conda/$1
	rm -rf "$prefix"
	# shellcheck disable=SC2086 # extras is a list
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$package=$2" $extras
	case $1 in
	terraform-provider-*) cp -RL "$prefix/plugins" "$tools/" && rm -rf "$prefix" ;;
	postgresql) ;;
	nginx) ln -sf "$prefix/sbin/nginx" "$tools/bin/nginx" ;;
	*) ln -sf "$prefix/bin/$1" "$tools/bin/$1" ;;
	esac
}

# download URL FILE SUMS fetches FILE into the current directory and verifies it.
download() {
	curl --fail --silent --show-error --location --remote-name-all "$1/$2" "$1/$3"
	want=$(awk -v file="$2" '$2 == file || $2 == "*" file { print $1 }' "$3")
	got=$({ sha256sum "$2" 2>/dev/null || shasum -a 256 "$2"; } | cut -d ' ' -f 1)
	if [ "$got" != "$want" ]; then
		echo "$0: $2 does not match its published checksum" >&2
		exit 1
	fi
}

from_makers() (
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch"
	case $1 in
	terraform | vault)
		download "https://releases.hashicorp.com/$1/$2" "$1_$2_${os}_$arch.zip" "$1_$2_SHA256SUMS"
		unzip -q ./*.zip
		;;
	tofu)
		download "https://github.com/opentofu/opentofu/releases/download/v$2" "tofu_$2_${os}_$arch.zip" "tofu_$2_SHA256SUMS"
		unzip -q ./*.zip
		;;
	terragrunt)
		download "https://github.com/gruntwork-io/terragrunt/releases/download/v$2" "terragrunt_${os}_$arch" SHA256SUMS
		mv "terragrunt_${os}_$arch" terragrunt
		;;
	gitea)
		file=gitea-$2-$(echo "$os" | sed 's/darwin/darwin-10.12/')-$arch
		download "https://dl.gitea.com/gitea/$2" "$file" "$file.sha256"
		mv "$file" gitea
		;;
	golangci-lint)
		download "https://github.com/golangci/golangci-lint/releases/download/v$2" "$1-$2-$os-$arch.tar.gz" "$1-$2-checksums.txt"
		tar -xzf ./*.tar.gz --strip-components 1
		;;
	conftest)
		file=conftest_$2_$(uname -s)_$(echo "$arch" | sed 's/amd64/x86_64/').tar.gz
		download "https://github.com/open-policy-agent/conftest/releases/download/v$2" "$file" checksums.txt
		tar -xzf "$file"
		;;
	tflint)
		download "https://github.com/terraform-linters/tflint/releases/download/v$2" "tflint_${os}_$arch.zip" checksums.txt
		unzip -q ./*.zip
		;;
	helm)
		file=helm-v$2-$os-$arch.tar.gz
		download https://get.helm.sh "$file" "$file.sha256sum"
		tar -xzf "$file" --strip-components 1
		;;
	goreleaser)
		file=goreleaser_$(uname -s)_$(echo "$arch" | sed 's/amd64/x86_64/').tar.gz
		download "https://github.com/goreleaser/goreleaser/releases/download/v$2" "$file" checksums.txt
		tar -xzf "$file"
		;;
	terraform-provider-*)
		download "https://releases.hashicorp.com/$1/$2" "$1_$2_${os}_$arch.zip" "$1_$2_SHA256SUMS"
		mirror=$tools/plugins/registry.terraform.io/hashicorp/${1##*-}/$2/${os}_$arch
		mkdir -p "$mirror"
		unzip -q ./*.zip -d "$mirror"
		return
		;;
	esac
	install -m 755 "$1" "$tools/bin/$1"
)

mkdir -p "$tools/bin"
for program in $(echo "$@" | sed 's/providers/terraform-provider-null terraform-provider-random terraform-provider-local/'); do
	present "$program" && continue
	wanted=$(version "$program")
	echo "Installing $program $wanted into .tools" >&2
	if [ "$wanted" != latest ] && command -v micromamba >/dev/null; then
		from_conda "$program" "$wanted"
	else
		case $program in
		chromium | curl | jq | postgresql | git-lfs | nginx) from_system "$program" ;;
		sshd) from_system openssh-server ;;
		checkov) from_pypi "$program" "checkov==$wanted" ;;
		moto_server) from_pypi "$program" "moto[server]==$wanted" ;;
		*) from_makers "$program" "$wanted" ;;
		esac
	fi
	hash -r
	present "$program" || { echo "$0: $program does not run after its installation" >&2 && exit 1; }
done
