# The public registry: `skillmill build --registry public`. docs/sources.md explains every key.
#
# Each entry follows its operator's documents or published clients, and is tested against a reply
# of that shape. None has been run against the live service.

sources:
  - name: anthropics/skills
    mechanism: git
    location: https://github.com/anthropics/skills
    tier: vendor
  - name: anthropics/knowledge-work-plugins
    mechanism: git
    location: https://github.com/anthropics/knowledge-work-plugins
    tier: vendor
  - name: openai/skills
    mechanism: git
    location: https://github.com/openai/skills
    tier: vendor
  - name: openai/plugins
    mechanism: git
    location: https://github.com/openai/plugins
    tier: vendor
  - name: github/awesome-copilot
    mechanism: git
    location: https://github.com/github/awesome-copilot
    tier: vendor
  - name: microsoft/skills
    mechanism: git
    location: https://github.com/microsoft/skills
    tier: vendor
  - name: google/skills
    mechanism: git
    location: https://github.com/google/skills
    tier: vendor
  - name: NVIDIA/skills
    mechanism: git
    location: https://github.com/NVIDIA/skills
    tier: vendor
  - name: huggingface/skills
    mechanism: git
    location: https://github.com/huggingface/skills
    tier: vendor
  - name: vercel-labs/agent-skills
    mechanism: git
    location: https://github.com/vercel-labs/agent-skills
    tier: vendor
  - name: cloudflare/skills
    mechanism: git
    location: https://github.com/cloudflare/skills
    tier: vendor
  - name: aliyun/alibabacloud-aiops-skills
    mechanism: git
    location: https://github.com/aliyun/alibabacloud-aiops-skills
    tier: vendor
  - name: trailofbits/skills
    mechanism: git
    location: https://github.com/trailofbits/skills
    tier: vendor
  - name: hashicorp/agent-skills
    mechanism: git
    location: https://github.com/hashicorp/agent-skills
    tier: vendor
  - name: supabase/agent-skills
    mechanism: git
    location: https://github.com/supabase/agent-skills
    tier: vendor
  - name: NousResearch/hermes-agent
    mechanism: git
    location: https://github.com/NousResearch/hermes-agent
    tier: vendor

  - name: obra/superpowers
    mechanism: git
    location: https://github.com/obra/superpowers
    tier: curated
  - name: addyosmani/agent-skills
    mechanism: git
    location: https://github.com/addyosmani/agent-skills
    tier: curated
  - name: K-Dense-AI/scientific-agent-skills
    mechanism: git
    location: https://github.com/K-Dense-AI/scientific-agent-skills
    tier: curated
  - name: wshobson/agents
    mechanism: git
    location: https://github.com/wshobson/agents
    tier: curated
  - name: Orchestra-Research/AI-Research-SKILLs
    mechanism: git
    location: https://github.com/Orchestra-Research/AI-Research-SKILLs
    tier: curated
  - name: coreyhaines31/marketingskills
    mechanism: git
    location: https://github.com/coreyhaines31/marketingskills
    tier: curated

  - name: affaan-m/everything-claude-code
    mechanism: git
    location: https://github.com/affaan-m/everything-claude-code
    tier: community
  - name: alirezarezvani/claude-skills
    mechanism: git
    location: https://github.com/alirezarezvani/claude-skills
    tier: community
  - name: jeremylongshore/claude-code-plugins-plus-skills
    mechanism: git
    location: https://github.com/jeremylongshore/claude-code-plugins-plus-skills
    tier: community
  - name: mukul975/Anthropic-Cybersecurity-Skills
    mechanism: git
    location: https://github.com/mukul975/Anthropic-Cybersecurity-Skills
    tier: community
  - name: TerminalSkills/skills
    mechanism: git
    location: https://github.com/TerminalSkills/skills
    tier: community
  - name: mohitagw15856/pm-claude-skills
    mechanism: git
    location: https://github.com/mohitagw15856/pm-claude-skills
    tier: community
  - name: JimLiu/baoyu-skills
    mechanism: git
    location: https://github.com/JimLiu/baoyu-skills
    tier: community

  - name: majiayu000/claude-skill-registry-data
    mechanism: git
    location: https://github.com/majiayu000/claude-skill-registry-data
    tier: aggregator
  - name: sickn33/agentic-awesome-skills
    mechanism: git
    location: https://github.com/sickn33/agentic-awesome-skills
    tier: aggregator
  - name: davila7/claude-code-templates
    mechanism: git
    location: https://github.com/davila7/claude-code-templates
    tier: aggregator
  - name: aiskillstore/marketplace
    mechanism: git
    location: https://github.com/aiskillstore/marketplace
    tier: aggregator
  - name: tomevault-io/skills-registry
    mechanism: git
    location: https://github.com/tomevault-io/skills-registry
    tier: aggregator
  - name: gabrielmoreira/agent-skills-mirror
    mechanism: git
    location: https://github.com/gabrielmoreira/agent-skills-mirror
    tier: aggregator
  - name: dvcrn/openclaw-skills-marketplace
    mechanism: git
    location: https://github.com/dvcrn/openclaw-skills-marketplace
    tier: aggregator

  - name: VoltAgent/awesome-agent-skills
    mechanism: awesome_list
    location: https://github.com/VoltAgent/awesome-agent-skills
    tier: curated
  - name: Chat2AnyLLM/awesome-claude-skills
    mechanism: awesome_list
    location: https://github.com/Chat2AnyLLM/awesome-claude-skills
    tier: aggregator
  - name: ComposioHQ/awesome-claude-skills
    mechanism: awesome_list
    location: https://github.com/ComposioHQ/awesome-claude-skills
    tier: curated
  - name: hesreallyhim/awesome-claude-code
    mechanism: awesome_list
    location: https://github.com/hesreallyhim/awesome-claude-code
    tier: curated
  - name: travisvn/awesome-claude-skills
    mechanism: awesome_list
    location: https://github.com/travisvn/awesome-claude-skills
    tier: curated
  - name: heilcheng/awesome-agent-skills
    mechanism: awesome_list
    location: https://github.com/heilcheng/awesome-agent-skills
    tier: curated
  - name: libukai/awesome-agent-skills
    mechanism: awesome_list
    location: https://github.com/libukai/awesome-agent-skills
    tier: community
  - name: BehiSecc/awesome-claude-skills
    mechanism: awesome_list
    location: https://github.com/BehiSecc/awesome-claude-skills
    tier: curated
  - name: karanb192/awesome-claude-skills
    mechanism: awesome_list
    location: https://github.com/karanb192/awesome-claude-skills
    tier: curated
  - name: ComposioHQ/awesome-codex-skills
    mechanism: awesome_list
    location: https://github.com/ComposioHQ/awesome-codex-skills
    tier: curated
  - name: JackyST0/awesome-agent-skills
    mechanism: awesome_list
    location: https://github.com/JackyST0/awesome-agent-skills
    tier: community
  - name: Prat011/awesome-llm-skills
    mechanism: awesome_list
    location: https://github.com/Prat011/awesome-llm-skills
    tier: community

  - name: skillsdirectory-api
    mechanism: index_api
    location: https://www.skillsdirectory.com/api/registry?limit=100
    tier: aggregator
    items: skills
    repository: repository
    paging: {style: offset, more: pagination.hasMore}
    max_pages: 10000

  - name: skillsmp-api
    mechanism: index_api
    location: https://skillsmp.com/api/v1/skills/search?q=skill&limit=50
    tier: aggregator
    disabled: its terms forbid bulk download, and robots.txt disallows /api/
    key: {env: SKILLSMP_API_KEY}
    requests_per_minute: 30
    items: data.skills
    repository: githubUrl
    paging: {style: page, more: data.pagination.hasNext}

  - name: clawhub-api
    mechanism: index_api
    location: https://clawhub.ai/api/v1/skills?limit=200&sort=createdAt&nonSuspiciousOnly=true
    tier: community
    ignore_robots: ClawHub's API documents welcome third-party listings that cache and link back
    license: MIT-0
    requests_per_minute: 600
    items: items
    download:
      slug: ownerHandle && join('/', [ownerHandle, slug]) || slug
      version: latestVersion.version
      endpoint: /api/v1/download?slug={name}&ownerHandle={owner}&version={version}
    paging: {style: cursor, next: nextCursor}
    max_pages: 5000

  - name: claude-plugins-dev-api
    mechanism: index_api
    location: https://claude-plugins.dev/api/skills?limit=100
    tier: aggregator
    disabled: robots.txt disallows /api/ and nothing invites clients; its sitemap is read instead
    items: skills
    repository: "[metadata.repoName && join('/', [metadata.repoOwner, metadata.repoName]), sourceUrl]"
    paging: {style: offset, total: total}

  - name: skills-sh-sitemap
    mechanism: sitemap
    location: https://www.skills.sh/sitemap.xml
    tier: aggregator
    sitemaps: sitemap-(skills|owners)
    pages: ^/(?!(?:site|docs|trending|official|audits|hot|topics?|agents?|api)/)([^/.]+/[^/]+)(?:/[^/]+)?/?$

  - name: skillsmp-sitemap
    mechanism: sitemap
    location: https://skillsmp.com/sitemap.xml
    tier: aggregator
    sitemaps: ^(?!.*/(occupations|pages)\.xml)
    pages: ^/creators/([^/]+/[^/]+)

  - name: claude-plugins-dev-sitemap
    mechanism: sitemap
    location: https://claude-plugins.dev/sitemap.xml
    tier: aggregator
    pages: ^/skills/@([^/]+/[^/]+)/

  - name: skill-manager-catalog
    mechanism: json_catalog
    location: https://raw.githubusercontent.com/buzhangsan/skill-manager/main/data/all_skills_with_cn.json.gz
    tier: aggregator
    items: "@"
    repository: githubUrl

  - name: claude-plugins-official
    mechanism: json_catalog
    location: https://raw.githubusercontent.com/anthropics/claude-plugins-official/main/.claude-plugin/marketplace.json
    tier: vendor
    format: marketplace

  - name: claude-plugins-community
    mechanism: json_catalog
    location: https://raw.githubusercontent.com/anthropics/claude-plugins-community/HEAD/.claude-plugin/marketplace.json
    tier: community
    format: marketplace

  - name: agent-skills-directory
    mechanism: json_catalog
    location: https://raw.githubusercontent.com/dmgrok/agent_skills_directory/main/catalog.json
    tier: aggregator
    items: skills
    repository: source.repo

  - name: stripe-well-known
    mechanism: json_catalog
    location: https://docs.stripe.com/.well-known/skills/index.json
    tier: vendor
    format: well_known

  - name: clawhub-skills-feed
    mechanism: json_catalog
    location: https://clawhub.ai/v1/feeds/skills
    tier: curated
    ignore_robots: ClawHub's API documents welcome third-party listings that cache and link back
    license: MIT-0
    requests_per_minute: 600
    items: entries[?type == 'skill' && contains(['available', 'recommended'], state)]
    repository: install.candidates[].github.repo
    download:
      slug: install.candidates[?sourceRef == 'public-clawhub'] | [0].package
      version: install.candidates[?sourceRef == 'public-clawhub'] | [0].version
      # No sha256: `integrity` is the digest of another ZIP than the one that is served.
      endpoint: /api/v1/download?slug={name}&ownerHandle={owner}&version={version}

  - name: lobehub-agents
    mechanism: json_catalog
    location: https://chat-agents.lobehub.com/index.json
    tier: community
    disabled: it holds system prompts, and no SKILL.md

# Mirrors that lists lead to. A mirror's root licence does not cover the skills that it copied.
tiers:
  agentskillexchange/skills: aggregator
  dvcrn/openclaw-skills-marketplace: aggregator
  gabrielmoreira/agent-skills-mirror: aggregator
  L-LesterYu/OpenClaw-hot-skills-zh: aggregator
  openclaw/skills: aggregator
  sickn33/agentic-awesome-skills: aggregator
  sickn33/antigravity-awesome-skills: aggregator
  tomevault-io/skills-registry: aggregator
