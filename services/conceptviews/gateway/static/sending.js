// Chosen files on their way to the server.
import { upload } from "./api.js";
import { bytes } from "./dom.js";
import { Changed, readBlocks } from "./reading.js";
import { zip } from "./zip.js";

const NO_CONTENT = { digest: "0".repeat(64), size: 0 };
const asUpload = ({ name, members }, artifact) => ({ name, artifact, folder: Boolean(members) });

// What will name the choice once it is sent, so that a job can be checked before an hour of uploads.
export function standIn(choice, limits) {
  const limit = limits.max_upload_bytes;
  if (choice.size > limit) throw new Error(`${choice.name}: this is over the server's limit of ${bytes(limit)}.`);
  return asUpload(choice, NO_CONTENT);
}

export async function send(choice, reporter, signal) {
  const { name, file, members } = choice;
  try {
    const report = reporter(`${file ? "Reading" : "Packing"} ${name}`);
    if (file) await readBlocks(file, name, (_, done) => report(done / file.size), signal);
    const blob = file ?? (await zip(members, report, signal));
    return asUpload(choice, await upload(blob, reporter(`Uploading ${name}`), signal));
  } catch (error) {
    throw new Error(error instanceof Changed ? `${error.message} Remove ${name}, and choose it again.` : `${name}: ${error.message}`);
  }
}
