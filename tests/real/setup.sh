#!/bin/sh
# Installs what the real-model tests need into .cache/real: Ollama, llama.cpp and one small model. About 1.8 GB.
set -eu
. "$(dirname "$0")/common.sh"

# Pinned, since the tests rely on a tiny model's exact words. To change a version, delete .cache/real too.
from_conda llama llama-server 'llama.cpp=9222=cpu*'
from_conda ollama ollama 'ollama=0.24.0=cpu*'
[ -f smol.gguf ] && exit

from_conda hub hf huggingface_hub
# One file at a time: patterns need a listing of the repository, which not every mirror serves.
for file in config.json generation_config.json special_tokens_map.json tokenizer.json tokenizer_config.json \
    model.safetensors; do
    hub/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct "$file" --local-dir weights >/dev/null
done

# Ollama converts the weights to GGUF, and llama.cpp makes that small enough to be quick on any CPU.
port=$(hub/bin/python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export OLLAMA_HOST="127.0.0.1:$port" OLLAMA_MODELS="$PWD/scratch" OLLAMA_NO_CLOUD=1 HOME="$PWD"
ollama/bin/ollama serve >setup.log 2>&1 &
server=$!
trap 'kill $server' EXIT
until ollama/bin/ollama list >/dev/null 2>&1; do
    kill -0 $server || { cat setup.log >&2; exit 1; }
    sleep 0.2
done
echo 'FROM ./weights' >Modelfile
ollama/bin/ollama create full --file Modelfile 2>>setup.log
full=$(ollama/bin/ollama show full --modelfile | sed -n 's/^FROM //p')
llama/bin/llama-quantize "$full" smol.part Q8_0 >>setup.log 2>&1
mv smol.part smol.gguf
rm -rf weights scratch Modelfile
