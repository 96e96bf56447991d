#!/bin/sh
# Writes gpu-warden.yaml from the chart. Arguments go to `helm template`, such as --values FILE.
set -eu
here=$(dirname "$0")
objects=$("${HELM:-helm}" template gpu-warden "$here/../chart" --namespace gpu-warden --kube-version 1.30.0 "$@")
printf '# Rendered from deploy/chart by render.sh. Do not edit.\n%s\n' "$objects" > "$here/gpu-warden.yaml"
