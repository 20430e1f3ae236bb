#!/usr/bin/env bash
# Build the image, and run a study under mpiexec in it. ENGINE is docker or buildah, and BASE is the
# image to start from. With ARCHIVE, the image is also saved in that file.
# See docs/container.md.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -z ${ENGINE:-} ]]; then
    docker info &>/dev/null && ENGINE=docker || ENGINE=buildah
fi
build=(--file docker/Dockerfile --tag distevo ${BASE:+--build-arg "BASE=$BASE"} .)
check=(python /opt/distevo/docker/check.py)

case $ENGINE in
docker)
    docker build "${build[@]}"
    docker run --rm distevo "${check[@]}"
    [[ -z ${ARCHIVE:-} ]] || docker save distevo --output "$ARCHIVE"
    ;;
buildah)
    [[ -n ${BASE:-} ]] || ENGINE=buildah exec docker/local-base.sh docker/test.sh
    buildah bud "${build[@]}"
    container=$(buildah from --pull-never localhost/distevo)
    trap 'buildah rm "$container" >/dev/null' EXIT
    buildah run "$container" -- "${check[@]}"
    [[ -z ${ARCHIVE:-} ]] || buildah push --quiet localhost/distevo "docker-archive:$ARCHIVE"
    ;;
*)
    echo "ENGINE is docker or buildah, not $ENGINE." >&2
    exit 2
    ;;
esac
echo "The image passed under $ENGINE."
