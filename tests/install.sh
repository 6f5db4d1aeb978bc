#!/usr/bin/env bash
# Installs the wheel as a user gets it, with no constraints and outside the checkout, and runs the demo there.
# The first argument is uv's --resolution: which end of the bounds in pyproject.toml to try. A second names a Python.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
uv=$checkout/.venv/bin/uv
python=$checkout/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

(cd "$checkout" && "$python" -m hatchling build --target wheel --directory "$scratch")
cd "$scratch"
"$uv" venv --quiet --python "${2:-$python}" venv
# To uv, a wheel's dependencies are not direct ones, so pyproject.toml names them too.
"$uv" pip install --quiet --python venv --resolution "$1" --requirements "$checkout/pyproject.toml" gamerec-*.whl
"$uv" pip freeze --quiet --python venv | paste -s -d ' '

venv/bin/gamerec demo
question='select count(rgb_embedding) = count(*) and count(*) > 0 as is_embedded from samples'
test "$(venv/bin/gamerec sql "$question" --format json --home gamerec-demo)" = '{"is_embedded":true}'
for format in webdataset lerobot; do
    venv/bin/gamerec export --release v1 --format $format --clip-seconds 2 --out $format --home gamerec-demo
done
