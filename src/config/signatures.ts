import { hash } from 'node:crypto'
import { loadDefinition } from '../iso/dialect/dialect.ts'
import type { LinkSettings } from '../link/settings.ts'
import { networkRequestNames } from '../profiles/settings.ts'
import type { TlsOptions } from '../runtime/network.ts'
import type { ResolvedProfile } from './resolve-profile.ts'
import type { AcquirerConfig, IssuerConfig } from './schema.ts'

// A reload keeps open connections only if their signature is unchanged.

/** The issuer keys that no connection depends on. Any other key, such as one added later, replaces the link. */
const connectionIndependentKeys = new Set<string>([
  'bins',
  'confirm',
  'quietMs',
  'recheckMs',
  'statement',
  'cutover',
  'completePurchases',
  'profile',
  'extend',
  'messages',
  'purchaseMti',
  'cvvField',
  'response',
  'responseCodes',
  'inquiryResponseCodes',
  'reversalMti',
  'reversalFields',
  'reversalResponseCodes',
  'reversalConcurrency',
  'reversalTimeoutMs',
  'partialApprovalReversal',
  'replacementAmount',
  'maxUnansweredReversals',
  'minRepeatIntervalMs',
  'maxRepeats',
] satisfies (keyof IssuerConfig)[])

const computeSignature = (value: unknown): string => hash('sha256', JSON.stringify(value))

const describeWire = ({ values, wire }: ResolvedProfile): unknown => [
  loadDefinition(values.dialect ?? ''),
  wire.framing,
]

/** A server's own certificate applies to later connections, so only what it trusts is included. */
const describeTrust = (section: IssuerConfig['tls'], tls: TlsOptions | undefined): unknown =>
  tls && [tls.ca, section?.peerNames, section?.peerFingerprints]

export function computeLinkSignature(
  profile: ResolvedProfile,
  issuer: IssuerConfig,
  { tls, matchFields }: LinkSettings,
): string {
  // The default of `matchFields` depends on `response.rrn`.
  const entries = Object.entries({ ...issuer, matchFields }).filter(
    ([key]) => key !== 'tls' && !connectionIndependentKeys.has(key),
  )
  const networkMessages = networkRequestNames.map((name) => {
    const { mti, fields } = profile.settings.messages[name]
    return [mti?.value, [...fields].map(([path, { definition }]) => [path, definition])]
  })
  return computeSignature([
    entries.toSorted(([a], [b]) => a.localeCompare(b)),
    describeWire(profile),
    networkMessages,
    issuer.listen ? describeTrust(issuer.tls, tls) : tls,
  ])
}

export function computeListenerSignature(
  profile: ResolvedProfile,
  acquirer: AcquirerConfig,
  tls: TlsOptions | undefined,
): string {
  return computeSignature([acquirer.client, describeWire(profile), describeTrust(acquirer.tls, tls)])
}
