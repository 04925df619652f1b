import { loadConfig } from '../../config/load-config.ts'
import { resolveIssuerSettings } from '../../config/resolve-issuers.ts'
import type { IssuerSettings } from '../../gateway/issuer.ts'
import { selectIssuer } from '../select-issuer.ts'

export function loadIssuerSettings(configPath: string, name: string): IssuerSettings {
  const config = loadConfig(configPath)
  const index = config.issuers.indexOf(selectIssuer(config, name))
  return resolveIssuerSettings(config)[index] as IssuerSettings
}
