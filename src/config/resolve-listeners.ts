import type { AcquirerSettings } from '../acquirer/server.ts'
import { encode } from '../iso/codec/index.ts'
import { ListenerProfile } from '../profiles/listener-profile.ts'
import { type Address, isLoopback, type TlsOptions } from '../runtime/network.ts'
import { createCertificateBinder } from './client-certificates.ts'
import { createDialectError } from './compile-profile.ts'
import { assertListenerAccess, assertValidHost, loopback } from './connection-settings.ts'
import { type Config, createConfigError } from './load-config.ts'
import { resolveEntryProfile } from './resolve-profile.ts'
import { resolvePeerSecurity } from './resolve-security.ts'
import { computeListenerSignature } from './signatures.ts'
import { loadTlsOptions } from './tls-settings.ts'

export interface HttpSettings {
  address: Address
  tls: TlsOptions | undefined
}

export function resolveAcquirerSettings(config: Config): AcquirerSettings[] {
  const bindCertificates = createCertificateBinder(config)
  return (config.acquirers ?? []).map((acquirer, index) => {
    const key = `acquirers[${index}]`
    const { client, host = loopback, port, allow } = acquirer
    assertValidHost(config, key, host)
    assertListenerAccess(config, key, host, acquirer)
    const resolved = resolveEntryProfile(config, key, acquirer)
    const { values, settings, wire } = resolved
    const tls = bindCertificates(key, loadTlsOptions(config, key, acquirer.tls))
    const profile = new ListenerProfile(settings)
    try {
      encode(wire.dialect, profile.buildReversalAcknowledgement({ mti: '0400', fields: { 11: '000001' } }))
    } catch (error) {
      const fix = 'define that field as the built-in dialects do'
      throw createDialectError(resolved, `cannot be used: ${(error as Error).message}; ${fix}`)
    }
    return {
      client,
      profile,
      address: { host, port },
      wire,
      tls,
      connectionSignature: computeListenerSignature(resolved, acquirer, tls),
      allow,
      deadlineMs: values.deadlineMs,
      acceptsPartial: values.acceptsPartial ?? false,
      security: resolvePeerSecurity(config, resolved, client),
      limits: values,
    }
  })
}

export function resolveHttpSettings(config: Config, key: 'http' | 'admin'): HttpSettings {
  const { host = loopback, port = 8080, tls, behindTlsProxy } = config[key] ?? {}
  assertValidHost(config, key, host)
  if (!isLoopback(host) && tls === undefined && !behindTlsProxy) {
    const fix = `add ${key}.tls, or set ${key}.behindTlsProxy: true if a proxy in front terminates TLS`
    throw createConfigError(config, `${key}.host`, `is off loopback, where plain HTTP is not allowed; ${fix}`)
  }
  return { address: { host, port }, tls: loadTlsOptions(config, key, tls) }
}
