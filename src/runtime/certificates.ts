import { X509Certificate } from 'node:crypto'

const pemBlockPattern = /-----BEGIN (?:TRUSTED |X509 )?CERTIFICATE-----[^-]*(?:-----END [A-Z0-9 ]+-----)?/g

/** Returns every certificate in `pem`. Throws if there is none, or if one is malformed or truncated. */
export function parseCertificates(pem: string): X509Certificate[] {
  return (pem.match(pemBlockPattern) ?? [pem]).map((block) => new X509Certificate(block))
}

/** Compares keys, so that a renewed or cross-signed copy of an authority is the same authority. */
export function hasSameKey(first: X509Certificate, second: X509Certificate): boolean {
  return first.publicKey.equals(second.publicKey)
}

export function isIssuedBy(certificate: X509Certificate, authority: X509Certificate): boolean {
  return certificate.checkIssued(authority) && certificate.verify(authority.publicKey)
}

/** The common names in the subject of `certificate`, and its subject alternative names without their type. */
export function listNames(certificate: X509Certificate): string[] {
  const commonNames = certificate.toLegacyObject().subject?.CN ?? []
  // Node.js escapes a comma inside a name, so the separator is unambiguous.
  const alternativeNames = certificate.subjectAltName?.split(', ') ?? []
  return [commonNames, alternativeNames.map((name) => name.slice(name.indexOf(':') + 1))].flat()
}

/** The subject on one line, or the alternative names if the subject is empty. */
export function formatSubject({ subject, subjectAltName }: X509Certificate): string {
  return subject?.replaceAll('\n', ', ') || (subjectAltName ?? '')
}
