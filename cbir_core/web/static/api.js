/**
 * @template {keyof Answers} Path
 * @param {Path} path
 * @param {string[][] | Record<string, string>} parameters
 * @param {RequestInit} options
 * @returns {Promise<Answers[Path]>}
 */
export async function api(path, parameters = [], options = {}) {
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, options).catch(() => {
    throw new Error("The server cannot be reached. Is cbir serve still running?");
  });
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @param {string | number} id */
export const thumbnailUrl = (id) => `api/images/${encodeURIComponent(id)}/thumbnail`;
