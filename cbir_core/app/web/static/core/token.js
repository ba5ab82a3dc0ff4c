// The token is kept in the browser's storage, which belongs to one port. A cookie would go to every port of the host.

const NAME = "token";
let wasRefused = false;

/** Whether the token that was offered has been refused. It says so once. */
export function takeRefusal() {
  const was = wasRefused;
  wasRefused = false;
  return was;
}

/**
 * It is on trial in this tab until the server takes it, so that a wrong link does not cost the one that is kept.
 * @param {string} token
 */
export const offerToken = (token) => sessionStorage.setItem(NAME, token.trim());

/**
 * A shared link's token stays in its tab, so that trying one does not cost the owner theirs.
 * @param {boolean} isShared
 */
export function keepToken(isShared) {
  const offered = sessionStorage.getItem(NAME);
  if (offered === null || (isShared && ![null, offered].includes(localStorage.getItem(NAME)))) return;
  localStorage.setItem(NAME, offered);
  if (!isShared) sessionStorage.removeItem(NAME);
}

/**
 * @param {string} url @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export async function fetchWithToken(url, options) {
  const offered = sessionStorage.getItem(NAME);
  const token = encodeURIComponent(offered ?? localStorage.getItem(NAME) ?? ""); // a header cannot hold every letter
  const response = await fetch(url, { ...options, headers: { Authorization: `Bearer ${token}` } });
  if (offered === null || response.status !== 401) return response;
  if (sessionStorage.getItem(NAME) === offered) sessionStorage.removeItem(NAME);
  const second = await fetchWithToken(url, options);
  wasRefused = second.status !== 401;
  return second;
}
