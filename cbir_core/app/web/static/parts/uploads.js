// Sends files, and holds on to them: the server keeps only the latest, and none once it has been restarted.

import { Failure, request } from "../core/server.js";

const MOST_BYTES = 100e6;
/** @type {Map<string, File>} */
const sent = new Map();

/** @param {File} file */
export async function send(file) {
  if (file.size > MOST_BYTES) throw new Failure("The file is larger than the limit of 100 MB.", 413);
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Failure("The file has changed or gone since it was chosen.", 400);
    });
  const answer = await request("uploads", [["name", file.name]], { method: "POST", body: file });
  sent.set(answer.upload, file);
  return answer;
}

/**
 * Send again a file that the server has lost, if it is still here.
 * @param {string} key
 */
export function resend(key) {
  const file = sent.get(key);
  sent.delete(key);
  return file && send(file);
}
