// The token is kept in the browser's storage, which belongs to one port. A cookie would go to every port of the host.

const NAME = "token";

/**
 * It is on trial in this tab until the server takes it, so that a wrong link does not cost the one that is kept.
 * @param {string} token
 */
export const offerToken = (token) => sessionStorage.setItem(NAME, token.trim());

/**
 * @param {string} url @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export async function fetchWithToken(url, options) {
  const offered = sessionStorage.getItem(NAME);
  const token = encodeURIComponent(offered ?? localStorage.getItem(NAME) ?? ""); // a header cannot hold every letter
  const response = await fetch(url, { ...options, headers: { Authorization: `Bearer ${token}` } });
  if (offered === null) return response;
  if (sessionStorage.getItem(NAME) === offered) sessionStorage.removeItem(NAME);
  if (response.status === 401) return fetchWithToken(url, options);
  localStorage.setItem(NAME, offered);
  return response;
}
