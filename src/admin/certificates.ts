import { formatTimestamp } from '../runtime/format-time.ts'
import { recordTypes } from '../store/record-types.ts'
import type { LoadedCertificate } from '../store/record-values.ts'
import type { Store } from '../store/store.ts'
import type { Problem } from './problems.ts'

export interface CertificateStatus extends Omit<LoadedCertificate, 'expiresAtMs'> {
  readonly node: string
  readonly expiresAt: string
}

const expiryWarningMs = 30 * 86_400_000

/** Stores the `certificates` of node `nodeName`, and deletes those of nodes that have no heartbeat record. */
export async function publishCertificates(
  store: Store,
  nodeName: string,
  certificates: readonly LoadedCertificate[],
): Promise<void> {
  const ownName = recordTypes.certificates.formatName(nodeName)
  const storedNames = (await store.queries.listRecords(recordTypes.certificates.prefix)).map(
    ({ name }) => name,
  )
  const heartbeats = await store.queries.listRecords(recordTypes.heartbeat.prefix)
  const activeNames = new Set(
    heartbeats.map(({ name }) => recordTypes.certificates.formatName(recordTypes.heartbeat.parseId(name))),
  )
  const records = storedNames
    .filter((name) => (name === ownName ? certificates.length === 0 : !activeNames.has(name)))
    .map((name) => ({ name, value: undefined as typeof certificates | undefined }))
  if (certificates.length > 0) records.push({ name: ownName, value: certificates })
  if (records.length === 0) return
  await store.transact({ records: records.map(({ name }) => name) }, () => ({ result: undefined, records }))
}

/** Returns the certificates of the nodes in `nodeNames`, and a problem for each that expires within 30 days. */
export async function readCertificateStatus(
  store: Store,
  nodeNames: readonly string[],
): Promise<{ certificates: CertificateStatus[]; problems: Problem[] }> {
  const certificates: CertificateStatus[] = []
  const problems: Problem[] = []
  for (const { name, value } of await store.queries.listRecords(recordTypes.certificates.prefix)) {
    const node = recordTypes.certificates.parseId(name)
    if (!nodeNames.includes(node)) continue
    for (const certificate of value) {
      const { expiresAtMs, ...identity } = certificate
      certificates.push({ node, ...identity, expiresAt: formatTimestamp(expiresAtMs) })
      const warning = getExpiryWarning(certificate, store.nowMs())
      if (warning !== undefined)
        problems.push(['certificate_expiring', `${warning} Renew it on node ${node}, and run "reload".`])
    }
  }
  return { certificates, problems }
}

/** Returns undefined if the certificate is valid for more than 30 days after `nowMs`. */
export function getExpiryWarning(
  { setting, subject, expiresAtMs }: LoadedCertificate,
  nowMs: number,
): string | undefined {
  if (expiresAtMs - nowMs > expiryWarningMs) return undefined
  const verb = expiresAtMs < nowMs ? 'expired' : 'expires'
  return `The certificate "${subject}" in ${setting} ${verb} at ${formatTimestamp(expiresAtMs)}.`
}
