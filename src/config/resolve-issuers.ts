import { type IssuerSettings, issuerDefaults } from '../gateway/issuer.ts'
import { uniqueFields } from '../iso/response-matching.ts'
import { type LinkSettings, linkDefaults } from '../link/settings.ts'
import { ProfileError } from '../profiles/settings.ts'
import { isLoopback } from '../runtime/network.ts'
import { type CertificateBinder, createCertificateBinder } from './client-certificates.ts'
import { compileProfile } from './compile-profile.ts'
import { resolveConnectionSettings } from './connection-settings.ts'
import { type Config, createConfigError } from './load-config.ts'
import { findOrigin } from './profile-files.ts'
import { type ResolvedProfile, resolveEntryProfile } from './resolve-profile.ts'
import { resolvePeerSecurity } from './resolve-security.ts'
import type { IssuerConfig } from './schema.ts'
import { computeLinkSignature } from './signatures.ts'
import { loadTlsOptions } from './tls-settings.ts'

type IssuerValues = IssuerConfig & Omit<IssuerSettings, 'link' | 'profile'>

export function resolveIssuerSettings(config: Config): IssuerSettings[] {
  const bindCertificates = createCertificateBinder(config)
  const indexesByUniqueValue = new Map<string, number>()
  return config.issuers.map((issuer, index) => {
    const bins = issuer.bins?.length ? issuer.bins.map((bin) => `the prefix ${bin}`) : ['no bins']
    for (const uniqueValue of [`the name "${issuer.name}"`, ...bins]) {
      const firstIndex = indexesByUniqueValue.getOrInsert(uniqueValue, index)
      if (firstIndex !== index)
        throw createConfigError(
          config,
          `issuers[${index}]`,
          `has ${uniqueValue}, as issuers[${firstIndex}] does; only one may`,
        )
    }
    return resolveIssuer(config, issuer, bindCertificates)
  })
}

/** The entry `issuer` over its profile and the defaults. Reads no certificate, so operator commands can use it. */
export function resolveIssuerProfile(
  config: Config,
  issuer: IssuerConfig,
): ResolvedProfile & { key: string; issuer: IssuerValues } {
  const key = `issuers[${config.issuers.indexOf(issuer)}]`
  const resolved = resolveEntryProfile(config, key, issuer)
  const { confirm } = resolved.values
  if (confirm === undefined)
    throw createConfigError(config, `${key}.confirm`, 'is missing; give inquiry or statement or totals')
  return {
    ...resolved,
    key,
    issuer: { ...issuerDefaults, ...issuer, ...resolved.values, confirm } as IssuerValues,
  }
}

function resolveIssuer(
  config: Config,
  entry: IssuerConfig,
  bindCertificates: CertificateBinder,
): IssuerSettings {
  const resolved = resolveIssuerProfile(config, entry)
  const { key, issuer, wire, layers } = resolved
  const profile = compileProfile(resolved)
  // A host that assigns its own RRN does not echo the gateway's.
  const matchFields = linkDefaults.matchFields.filter((number) => number !== 37 || !profile.assignsRrn)
  const link: LinkSettings = {
    ...linkDefaults,
    matchFields,
    ...issuer,
    ...resolveConnectionSettings(config, key, issuer),
    wire,
    tls: bindCertificates(key, loadTlsOptions(config, key, issuer.tls)),
    networkManagement: profile.networkManagement,
  }
  if (!link.matchKey.some((number) => uniqueFields.includes(number))) {
    const problem = `must include ${uniqueFields.join(' or ')}, since no other field is unique to a request`
    throw new ProfileError(findOrigin(layers, 'matchKey'), problem)
  }
  assertExplicitHostSettings(config, key, resolved, link)
  if ((issuer.confirm === 'totals' || issuer.cutover !== undefined) && !profile.settlement.hasTotalsFields) {
    const problem = 'has no totals; define DE74 to 77, DE86 to 89 and DE97 in the dialect, or set its fields'
    throw createConfigError(config, `${key}.messages.settlement`, problem)
  }
  return {
    ...issuer,
    link,
    profile,
    security: resolvePeerSecurity(config, resolved),
    linkSignature: computeLinkSignature(resolved, issuer, link),
  }
}

/** The defaults of `acquirerId` and `purchaseMti` suit only the simulator, so any address off loopback requires both. */
function assertExplicitHostSettings(
  config: Config,
  key: string,
  { layers, settings }: ResolvedProfile,
  link: LinkSettings,
): void {
  const remoteAddress = (link.listen ? [link.listen] : link.addresses).find(({ host }) => !isLoopback(host))
  const { mti } = settings.messages.purchase
  const missingKeys = [
    ...(findOrigin(layers, 'acquirerId').isBuiltIn ? ['acquirerId'] : []),
    ...(mti?.origin.isBuiltIn && mti.value === '0100' ? ['purchaseMti'] : []),
  ]
  if (remoteAddress === undefined || missingKeys.length === 0) return
  throw createConfigError(
    config,
    key,
    `is off loopback (${remoteAddress.host}), so it needs an explicit ${missingKeys.join(' and ')}. ` +
      'acquirerId is the DE32 that the host assigned to you. purchaseMti is 0200 or 0100: on most hosts an 0100 ' +
      'alone authorizes and posts nothing, so use 0100 only if the host posts it or you clear purchases separately',
  )
}
