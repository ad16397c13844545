// Reading a chosen file, which may have changed on disk since.
export const SMALL_BYTES = 2 ** 22;

export class Changed extends Error {}

// Chromium refuses to read a changed file. Firefox reads it, but would send it with its old length.
export async function readBlocks(file, path, take, signal) {
  let size = 0;
  try {
    for await (const block of file.size <= SMALL_BYTES ? [new Uint8Array(await file.arrayBuffer())] : blocksOf(file)) {
      signal.throwIfAborted();
      size += block.length;
      take(block, size);
    }
  } catch {
    size = NaN;
  }
  signal.throwIfAborted();
  if (size !== file.size) throw new Changed(`${path} has changed on disk since you chose it.`);
}

// Safari cannot iterate over a stream.
async function* blocksOf(file) {
  const reader = file.stream().getReader();
  for (let next; !(next = await reader.read()).done; ) yield next.value;
}
