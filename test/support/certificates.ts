import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { generate } from 'selfsigned'
import { createTemporaryDirectory } from './temporary-directory.ts'

const keyOptions = { keyType: 'ec', algorithm: 'sha256' } as const

const authorityExtensions = [
  { name: 'basicConstraints', cA: true, critical: true },
  { name: 'keyUsage', keyCertSign: true },
]

/**
 * Issues a certificate that `parent` signs, or a self-signed one. `chain` is the certificate and its ancestors.
 * A leaf is valid for loopback and `dnsNames`; the other options go to `selfsigned`.
 */
export async function issueCertificate(
  commonName,
  parent?,
  { isAuthority = false, dnsNames = [], ...options } = {},
) {
  const altNames = [
    ...['localhost', ...dnsNames].map((value) => ({ type: 2, value })),
    { type: 7, ip: '127.0.0.1' },
  ]
  const { cert, private: key } = await generate([{ name: 'commonName', value: commonName }], {
    ...keyOptions,
    ...options,
    ca: parent && { cert: parent.cert, key: parent.key },
    extensions: isAuthority ? authorityExtensions : [{ name: 'subjectAltName', altNames }],
  })
  return { cert, key, chain: `${cert}\n${parent?.chain ?? ''}` }
}

export const createAuthority = (commonName, parent?) =>
  issueCertificate(commonName, parent, { isAuthority: true })

/** A new authority, with a certificate for a server on loopback and one for a client, all as PEM text. */
export async function createCertificates(name = 'Test authority') {
  const authority = await createAuthority(name)
  const issueLeaf = async (commonName: string) => {
    const { cert, key } = await issueCertificate(commonName, authority)
    return { cert, key }
  }
  return { ca: authority.cert, server: await issueLeaf('server'), client: await issueLeaf('client') }
}

/** Returns a function that writes PEM text to a new file, which lasts as long as `t`, and returns its path. */
export function createPemWriter(t) {
  const directory = createTemporaryDirectory(t)
  let fileCount = 0
  return (pem) => {
    const path = join(directory, `${fileCount++}.pem`)
    writeFileSync(path, pem)
    return path
  }
}

/** Like `createCertificates`, and also writes files that last as long as `t`; `paths` has the same shape. */
export async function writeCertificateFiles(t, name?: string) {
  const certificates = await createCertificates(name)
  const writePem = createPemWriter(t)
  const writeKeyPair = (role) => ({
    cert: writePem(certificates[role].cert),
    key: writePem(certificates[role].key),
  })
  return {
    ...certificates,
    paths: { ca: writePem(certificates.ca), server: writeKeyPair('server'), client: writeKeyPair('client') },
  }
}
