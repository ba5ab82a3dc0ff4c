export async function api(path, parameters = [], options = {}) {
  let response;
  try {
    response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, options);
  } catch {
    throw new Error("The server cannot be reached. Is cbir serve still running?");
  }
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const thumbnailUrl = (id) => `api/images/${encodeURIComponent(id)}/thumbnail`;
