// A folder as one uncompressed ZIP64 file (PKWARE's APPNOTE, 4.3). The result refers to the files
// on disk, so a folder of any size takes little memory.
const VERSION = 45;
const UTF8_NAMES = 0x0800;
const FIRST_OF_1980 = 0x00210000;
const IN_EXTRA_FIELD = 0xffffffff;
const READ_AT_ONCE = 32;

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

async function crc32(file, signal) {
  let crc = -1;
  for (let start = 0; start < file.size; start += 2 ** 22) {
    signal.throwIfAborted();
    const block = new Uint8Array(await file.slice(start, start + 2 ** 22).arrayBuffer());
    for (let i = 0; i < block.length; i++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ block[i]) & 255];
  }
  return ~crc >>> 0;
}

// Little-endian bytes of [width, value] pairs.
function record(...fields) {
  const byte = (value, place) => Math.floor(value / 256 ** place) % 256;
  return Uint8Array.from(fields.flatMap(([width, value]) => Array.from({ length: width }, (_, place) => byte(value, place))));
}

// `members` are {path, file}.
export async function zip(members, report, signal) {
  const crcs = [];
  while (crcs.length < members.length) {
    const some = members.slice(crcs.length, crcs.length + READ_AT_ONCE);
    crcs.push(...(await Promise.all(some.map(({ file }) => crc32(file, signal)))));
    report(crcs.length / members.length);
  }

  const content = [], directory = [];
  let offset = 0;
  for (const [index, { path, file }] of members.entries()) {
    const name = new TextEncoder().encode(path);
    const common = [[2, VERSION], [2, UTF8_NAMES], [2, 0], [4, FIRST_OF_1980], [4, crcs[index]], [4, IN_EXTRA_FIELD], [4, IN_EXTRA_FIELD], [2, name.length]];
    const sizes = [[8, file.size], [8, file.size]];
    const local = [record([4, 0x04034b50], ...common, [2, 20]), name, record([2, 1], [2, 16], ...sizes)];
    content.push(...local, file);
    directory.push(
      record([4, 0x02014b50], [2, VERSION], ...common, [2, 28], [10, 0], [4, IN_EXTRA_FIELD]),
      name,
      record([2, 1], [2, 24], ...sizes, [8, offset]),
    );
    offset += length(local) + file.size;
  }

  const size = length(directory), count = [8, members.length];
  const end = record(
    [4, 0x06064b50], [8, 44], [2, VERSION], [2, VERSION], [8, 0], count, count, [8, size], [8, offset],
    [4, 0x07064b50], [4, 0], [8, offset + size], [4, 1],
    [4, 0x06054b50], [4, 0], [2, 0xffff], [2, 0xffff], [4, IN_EXTRA_FIELD], [4, IN_EXTRA_FIELD], [2, 0],
  );
  return new Blob([...content, ...directory, end]);
}

const length = (parts) => parts.reduce((sum, part) => sum + part.length, 0);
