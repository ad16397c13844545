// What a picker holds. A choice is a file, {name, size, file}; a folder, {name, size, members: [{path, file}]};
// or what the server already has or can fetch, {name, named}, where `named` is as a job gives it.
const NOTHING = new Blob();

export const fileChoice = (file) => ({ name: file.name, size: file.size, file });

// Without `as_of`, so that a bucket is listed anew and a model's latest revision is taken.
export const namedChoice = ({ as_of, ...named }) =>
  ({ name: named.name?.match(/[^/\\]*(?=[/\\]*$)/)[0] ?? named.model ?? `bucket:${named.prefix}`, size: named.artifact?.size, named });

// `found` may hold folders, whose paths end in a slash.
export function folderChoice(name, found) {
  // Hidden files may be private, and are never sent.
  const visible = found.filter(({ path }) => !/(^|\/)\./.test(path));
  const files = visible.filter(({ path }) => !path.endsWith("/"));
  // An empty class still takes its place among the classes.
  const empty = foldersOf(found.map(({ path }) => path.replace(/(^|\/)\..*/, "$1"))).difference(foldersOf(files.map(({ path }) => path)));
  // Sorted, so that the same folder is the same upload.
  const members = [...files, ...[...empty].map((path) => ({ path, file: NOTHING }))].sort((a, b) => (a.path < b.path ? -1 : 1));
  return { name, size: files.reduce((sum, { file }) => sum + file.size, 0), members, files: files.length, empty: empty.size };
}

const foldersOf = (paths) => new Set(paths.flatMap((path) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1))));

export function chosenFolder(files) {
  const name = files[0].webkitRelativePath.split("/")[0];
  const found = files.map((file) => ({ path: file.webkitRelativePath.slice(name.length + 1), file }));
  return { ...folderChoice(name, found), note: "If it has empty class folders, drop it here instead: a browser's dialog leaves them out." };
}

// Class folders that are dropped side by side are one data set.
export function asOneFolder(choices) {
  const found = choices.flatMap(({ name, file, members }) =>
    file ? { path: name, file } : [{ path: `${name}/` }, ...members.map(({ path, file }) => ({ path: `${name}/${path}`, file }))]);
  const names = choices.map(({ name }) => name).sort();
  const name = names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
  return { ...folderChoice(name, found), parts: choices };
}

const promised = (call) => new Promise(call);

async function membersOf(folder, above = "") {
  const reader = folder.createReader(), members = [];
  for (let entries; (entries = await promised(reader.readEntries.bind(reader))).length; ) {
    for (const entry of entries) {
      const path = above + entry.name;
      if (entry.isFile) members.push({ path, file: await promised(entry.file.bind(entry)) });
      else members.push({ path: `${path}/` }, await membersOf(entry, `${path}/`));
    }
  }
  return members.flat();
}

// A dropped item can be read only during its event, so nothing is awaited before both calls.
export async function dropped(item) {
  const entry = item.webkitGetAsEntry(), file = item.getAsFile();
  return entry?.isDirectory ? folderChoice(entry.name, await membersOf(entry)) : fileChoice(file);
}
