// A folder as one uncompressed ZIP64 file (PKWARE's APPNOTE, 4.3).
import { readBlocks, SMALL_BYTES } from "./reading.js";

const VERSION = 45;
const UTF8_NAMES = 0x0800;
const FIRST_OF_1980 = 0x00210000;
const IN_EXTRA_FIELD = 0xffffffff;
const FILES_AT_ONCE = 32;

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

function crc32(bytes, before) {
  let crc = ~before;
  for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[i]) & 255];
  return ~crc >>> 0;
}

// A browser is slow to send a blob that refers to thousands of files, so small ones are copied in.
// It moves large blobs to disk by itself.
async function read({ path, file }, signal) {
  let crc = 0, last;
  await readBlocks(file, path, (block) => (crc = crc32((last = block), crc)), signal);
  return { name: new TextEncoder().encode(path), size: file.size, content: file.size <= SMALL_BYTES ? last : file, crc };
}

// Little-endian bytes of [width, value] pairs.
function record(...fields) {
  const bytes = [];
  for (let [width, value] of fields) {
    for (; width > 0; width--, value = Math.floor(value / 256)) bytes.push(value % 256);
  }
  return Uint8Array.from(bytes);
}

// What goes before a file's content, and into the directory at the end.
function headers({ name, size, crc }, offset) {
  const common = [[2, VERSION], [2, UTF8_NAMES], [2, 0], [4, FIRST_OF_1980], [4, crc], [4, IN_EXTRA_FIELD], [4, IN_EXTRA_FIELD], [2, name.length]];
  const sizes = [[8, size], [8, size]];
  return {
    local: [record([4, 0x04034b50], ...common, [2, 20]), name, record([2, 1], [2, 16], ...sizes)],
    central: [record([4, 0x02014b50], [2, VERSION], ...common, [2, 28], [10, 0], [4, IN_EXTRA_FIELD]), name, record([2, 1], [2, 24], ...sizes, [8, offset])],
  };
}

const ending = (count, size, offset) => record(
  [4, 0x06064b50], [8, 44], [2, VERSION], [2, VERSION], [8, 0], [8, count], [8, count], [8, size], [8, offset],
  [4, 0x07064b50], [4, 0], [8, offset + size], [4, 1],
  [4, 0x06054b50], [4, 0], [2, 0xffff], [2, 0xffff], [4, IN_EXTRA_FIELD], [4, IN_EXTRA_FIELD], [2, 0],
);

const length = (parts) => parts.reduce((sum, part) => sum + part.length, 0);

// `members` are {path, file}.
export async function zip(members, report, signal) {
  const blobs = [], directory = [];
  let offset = 0;
  for (let start = 0; start < members.length; start += FILES_AT_ONCE) {
    report(start / members.length);
    const parts = [];
    for (const file of await Promise.all(members.slice(start, start + FILES_AT_ONCE).map((member) => read(member, signal)))) {
      const { local, central } = headers(file, offset);
      parts.push(...local, file.content);
      directory.push(...central);
      offset += length(local) + file.size;
    }
    blobs.push(new Blob(parts));
  }
  return new Blob([...blobs, ...directory, ending(members.length, length(directory), offset)]);
}
